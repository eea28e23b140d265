"""The model and its solver. `fit.fit_pool` is the way in."""

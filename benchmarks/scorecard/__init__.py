"""Scores written calibrations against the alternatives, as the host would use them."""

"""The questions asked of a fit: how wrong is it, does it hang on a setting, what changed, what next?"""

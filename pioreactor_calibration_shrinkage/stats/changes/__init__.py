"""A unit's calibrations over time, and change points. It knows nothing of the curves."""

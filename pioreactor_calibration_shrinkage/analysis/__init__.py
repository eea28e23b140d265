"""Calibrations in, frozen results out."""

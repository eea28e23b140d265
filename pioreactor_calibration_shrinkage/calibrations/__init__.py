"""The calibration record, its file formats, each device's rules, and choosing what to pool."""

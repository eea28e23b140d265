"""Tables of measurements, as calibrations."""

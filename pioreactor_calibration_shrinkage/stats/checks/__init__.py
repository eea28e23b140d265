"""What is worked out from a fit: held-out error, sensitivity, and the worth of another vial."""

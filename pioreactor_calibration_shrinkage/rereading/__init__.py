"""Reading a past experiment again with the new curves."""

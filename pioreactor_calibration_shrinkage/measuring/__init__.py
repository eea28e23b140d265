"""Calibrating a whole cluster at once, by moving one set of vials round it."""

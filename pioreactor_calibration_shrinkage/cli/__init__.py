"""The commands, the wizard and the hook into `pio`."""

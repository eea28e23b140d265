"""Pool the calibrations of a Pioreactor cluster. The host imports this in every job, so it stays light."""

"""From chosen calibrations to new ones: fit them, draft the files, and judge what would change."""

"""Plan, apply, undo and the journal. Nothing here needs numpy."""

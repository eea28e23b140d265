"""Results in words: one summary, rendered as terminal text, JSON or HTML."""

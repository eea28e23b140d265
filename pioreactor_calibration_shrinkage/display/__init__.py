"""Results as blocks, and blocks as terminal text or HTML. Nothing here computes a result."""

"""The page on the leader, and the protocols on the host's Protocols page."""

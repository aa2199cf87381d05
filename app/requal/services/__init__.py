"""Use cases. Each is a function of one `Work`, and so of one transaction."""

"""A workspace's settings as one document: reading it, and applying it through the other use cases."""

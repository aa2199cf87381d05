"""The HTTP surface. Routes only call services."""

"""One driver for each system. Each runs in that system's own environment, and prints one figure."""

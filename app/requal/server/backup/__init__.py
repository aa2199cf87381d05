"""`requal backup` and `requal restore`."""

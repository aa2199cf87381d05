"""The gate, and the claims that pass through it."""

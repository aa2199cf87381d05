"""Background passes, each safe on every replica at once and callable once from a test."""

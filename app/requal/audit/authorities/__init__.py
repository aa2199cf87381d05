"""Checks that a person gave each authority in a ledger, and that it covered what was done on it."""

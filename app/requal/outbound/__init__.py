"""Calls that the server makes. None runs inside a transaction."""

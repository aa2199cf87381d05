"""Hermes Agent's cron records: what "completed" hides."""

"""Schedules, their slots and their runs."""

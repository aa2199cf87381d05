"""Reads that explain: a task's status, the summary, the inbox, health and metrics."""

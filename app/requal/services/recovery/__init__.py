"""Incidents, and repairing work under a grant."""

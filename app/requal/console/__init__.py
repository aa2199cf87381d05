"""The operator's pages. Like the API, they only call services."""

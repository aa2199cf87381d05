"""The `requal` command."""

"""Tasks: creating, editing, linking and reviewing them."""

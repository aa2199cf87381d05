"""Tasks: creating, editing, linking and rerunning them."""

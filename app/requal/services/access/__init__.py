"""Who may act, and in which workspace."""

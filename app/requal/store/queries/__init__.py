"""The SQL of each noun. None of it commits."""

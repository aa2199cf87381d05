"""A real server on a real Postgres, with a clock that tests move."""

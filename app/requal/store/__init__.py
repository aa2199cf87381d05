"""Tables and all SQL. Nothing here commits: a service owns the transaction."""

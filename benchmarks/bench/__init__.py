"""`scripts/bench`: Requal beside its peers, on one Postgres. docs/performance.md has the method."""

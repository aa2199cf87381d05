"""A task while a worker has it: the lease, the report, and every way in which it ends."""

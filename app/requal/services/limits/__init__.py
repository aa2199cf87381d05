"""Usage, budgets, and the limits on queues and concurrency keys."""

"""What every use case runs in: the caller, the transaction, batching and wake-ups."""

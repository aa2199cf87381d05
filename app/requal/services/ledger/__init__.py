"""Reading, exporting and pruning the ledger. `Work.record` writes it."""

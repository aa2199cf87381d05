"""The fault harness. docs/reliability.md describes it; `scripts/chaos` runs it."""

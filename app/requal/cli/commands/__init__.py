"""One module per noun. Each lists its top-level commands in `COMMANDS`."""

"""The gateway's calls to a target of the kind `mcp`. Only `transport` and `version` load without the SDK."""

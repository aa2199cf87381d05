"""The MCP surface, with the same tokens and roles as the REST one."""

"""The gate for coding agents, which Claude Code, Codex and OpenCode share. Its interface is the CLI.

`hook` runs at every tool call, so it and all that it imports up front stay clear of the client, and so of
pydantic and httpx.
"""


class SetupError(Exception):
    """The gate cannot be installed, or cannot be relied on. The message says what to do."""

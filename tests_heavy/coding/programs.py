"""The real runtimes, from their makers' npm packages."""

import platform
import sys

from tests_heavy.environments import npm_environment

CLAUDE = "2.1.358"
CODEX = "0.177.3"
OPENCODE = "1.19.5"
PLATFORM = f"{sys.platform}-{'x64' if platform.machine() == 'x86_64' else 'arm64'}"


def claude():
    package = f"@anthropic-ai/claude-code-{PLATFORM}"
    return _installed("claude", f"{package}@{CLAUDE}") / package / "claude"


def codex():
    return _installed("codex", f"@openai/codex@{CODEX}") / ".bin/codex"


def opencode():
    # `opencode-ai` only picks one of these with an install script, after fetching several.
    package = f"opencode-{PLATFORM}"
    return _installed("opencode", f"{package}@{OPENCODE}") / package / "bin/opencode"


def _installed(name, pin):
    return npm_environment(name, [pin]) / "node_modules"

"""The real runtimes, from their makers' npm packages."""

import fcntl
import platform
import shutil
import subprocess
import sys

from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, ROOT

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
    ROOT.mkdir(exist_ok=True)
    path = ROOT / name
    stamp = path / "built-from"
    with (ROOT / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (stamp.exists() and stamp.read_text() == pin):
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            quiet = [
                "--ignore-scripts",
                "--no-audit",
                "--no-fund",
                "--no-package-lock",
                "--no-update-notifier",
            ]
            command = ["npm", "install", "--prefix", path, *quiet, pin]
            subprocess.run(command, check=True, timeout=BUILD_TIMEOUT_SECONDS)
            stamp.write_text(pin)
    return path / "node_modules"

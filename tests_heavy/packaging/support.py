import subprocess
import sys
from pathlib import Path

from tests.server.support import environment

ROOT = Path(__file__).parents[2]
PINS = ("--constraint", ROOT / "constraints.txt")


def run(*command, cwd, exits=0, input=None, **variables):
    result = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**variables),
        input=input,
        capture_output=True,
        text=True,
    )
    assert result.returncode == exits, result.stdout + result.stderr
    return result.stdout + result.stderr


def uv(*arguments, cwd):
    return run(sys.executable, "-m", "uv", "--no-python-downloads", *arguments, cwd=cwd)


def install(home, *arguments):
    """Into the environment in `home`, which is made if need be. Returns its `bin`."""
    if not (home / ".venv").exists():
        uv("venv", "--python", sys.executable, cwd=home)
    uv("pip", "install", "--python", home / ".venv", *arguments, cwd=home)
    return home / ".venv/bin"

"""Isolated environments for the third-party programs that the heavy tests run.

Those programs pin libraries that conflict with Requal's and with each other's, so each gets its own folder,
`.venv-heavy/NAME`, which is rebuilt only when its pins change. A first build can outlast pytest's timeout, so
mark the tests that need one with `pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)`. A failure to build is an
error, never a skip: a test that did not run proves nothing.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent / ".venv-heavy"
BUILD_TIMEOUT_SECONDS = 900
_UV = sys.executable, "-m", "uv", "--no-python-downloads"


def environment(name: str, pins: Sequence[str], *, minimum_python: tuple[int, int] | None = None) -> Path:
    """Python packages, whose programs are in `bin/`."""
    python = _python(minimum_python)

    def build(path: Path) -> None:
        _run(*_UV, "venv", "--python", python, path)
        _run(*_UV, "pip", "install", "--python", path / "bin/python", *pins)

    return _built(name, [*pins, os.path.realpath(python)], build)


def conda_environment(name: str, pins: Sequence[str]) -> Path:
    """Programs from conda-forge, in `bin/`."""
    create = "micromamba", "create", "-qy", "--override-channels", "--channel", "conda-forge"
    return _built(name, pins, lambda path: _run(*create, "--prefix", path, *pins))


def npm_environment(name: str, pins: Sequence[str]) -> Path:
    """Packages from npm, in `node_modules/`."""
    quiet = "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--no-update-notifier"
    return _built(name, pins, lambda path: _run("npm", "install", "--prefix", path, *quiet, *pins))


def lower_bounds(pyproject: Path) -> list[str]:
    """A project's dependencies, each pinned to the oldest version that it allows."""
    return [
        each.replace(">=", "==") for each in tomllib.loads(pyproject.read_text())["project"]["dependencies"]
    ]


def _built(name: str, inputs: Sequence[str], build: Callable[[Path], None]) -> Path:
    ROOT.mkdir(exist_ok=True)
    path = ROOT / name
    stamp = path / "built-from.json"
    key = json.dumps(sorted(inputs))
    with (ROOT / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two test runs may ask for the same environment at once.
        if not (stamp.exists() and stamp.read_text() == key):
            shutil.rmtree(path, ignore_errors=True)
            build(path)
            stamp.write_text(key)  # Written last, so that an interrupted build is done again.
    return path


def _run(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        raise RuntimeError(f"These tests need {command[0]} on PATH.")
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=BUILD_TIMEOUT_SECONDS)
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")


def _python(minimum: tuple[int, int] | None) -> str:
    """The oldest interpreter that is new enough, since it is the likeliest to have wheels."""
    if minimum is None or sys.version_info[:2] >= minimum:
        return sys.executable
    for version, program in sorted(_installed_pythons()):
        # A pyenv shim is on PATH for every version, but runs only for the selected ones.
        if version >= minimum and subprocess.run([program, "-V"], capture_output=True).returncode == 0:
            return str(program)
    raise RuntimeError(f"No Python {minimum[0]}.{minimum[1]} or newer is on PATH or among pyenv's versions.")


def _installed_pythons() -> Iterator[tuple[tuple[int, int], Path]]:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for folder in (*map(Path, os.get_exec_path()), *pyenv.glob("versions/*/bin")):
        for program in folder.glob("python3.*"):
            if match := re.fullmatch(r"python3\.(\d+)", program.name):
                yield (3, int(match[1])), program

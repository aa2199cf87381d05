"""Isolated virtual environments for the third-party programs that the heavy tests run.

Those programs pin libraries that conflict with Requal's and with each other's, so each gets an environment
of its own. A failure to build one is an error, never a skip: a test that did not run proves nothing.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent / ".venv-heavy"
BUILD_TIMEOUT_SECONDS = 900


def environment(name: str, pins: Sequence[str], *, minimum_python: tuple[int, int] | None = None) -> Path:
    """Return `.venv-heavy/NAME` with `pins` installed. It is rebuilt only when the arguments change.

    Its programs are in `bin/`. A first build can outlast pytest's timeout, so mark the tests that need it
    with `pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)`.
    """
    ROOT.mkdir(exist_ok=True)
    path = ROOT / name
    stamp = path / "built-from.json"
    key = json.dumps({"pins": sorted(pins), "minimum_python": minimum_python})
    with (ROOT / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two test runs may ask for the same environment at once.
        if not (stamp.exists() and stamp.read_text() == key and (path / "bin/python").exists()):
            shutil.rmtree(path, ignore_errors=True)
            _uv("venv", "--python", _python(minimum_python), str(path))
            _uv("pip", "install", "--python", str(path / "bin/python"), *pins)
            stamp.write_text(key)  # Written last, so that an interrupted build is done again.
    return path


def lower_bounds(pyproject: Path) -> list[str]:
    """A project's dependencies, each pinned to the oldest version that it allows."""
    return [
        each.replace(">=", "==") for each in tomllib.loads(pyproject.read_text())["project"]["dependencies"]
    ]


def _uv(*arguments: str) -> None:
    result = subprocess.run(
        [sys.executable, "-m", "uv", "--no-python-downloads", *arguments],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=BUILD_TIMEOUT_SECONDS,
    )
    if result.returncode:
        raise RuntimeError(f"uv {' '.join(arguments)} failed:\n{result.stderr}")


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

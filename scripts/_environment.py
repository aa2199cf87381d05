"""Keeps `.venv` in step with the pinned versions. It needs nothing but the standard library.

It may be started by an older `python3` than Requal runs on, and then looks for a newer one.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"

_IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"
_OTHER_PYTHONS = ("python3.11", "python3.12", "python3.13", "python3.14")


def prepare(*, dev: bool) -> None:
    """Install Requal, editable, and with `dev` its test tools too. Does nothing when nothing has changed."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # `serve` and `test` may be started side by side.
        if not _succeeds(PYTHON, "-c", _IS_NEW_ENOUGH):
            _create()
        stamp = VENV / "installed-from"
        wanted = _fingerprint()
        if not stamp.exists() or stamp.read_text() not in (f"{wanted} dev", f"{wanted} {_extra(dev)}"):
            _install(dev)
            stamp.write_text(f"{wanted} {_extra(dev)}")


def become_python(*arguments: str) -> None:
    """Replace this process with the Python of `.venv`, so that signals and exit status pass through."""
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    os.execv(PYTHON, [str(PYTHON), *arguments])


def _create() -> None:
    candidates = filter(None, (sys.executable, *map(shutil.which, _OTHER_PYTHONS)))
    python = next((path for path in candidates if _succeeds(path, "-c", _IS_NEW_ENOUGH)), None)
    if python is None:
        sys.exit("Requal needs Python 3.11 or later, and there is none on PATH.")
    _run([python, "-m", "venv", "--clear", "--without-pip", str(VENV)], f"Could not create {VENV}.")


def _install(dev: bool) -> None:
    print(f"Installing Requal into {VENV} ...", file=sys.stderr)
    if not _succeeds(PYTHON, "-m", "pip", "--version") and not _succeeds(PYTHON, "-m", "ensurepip"):
        sys.exit("This Python comes without pip. On Debian or Ubuntu: apt-get install python3-venv")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    project = ["--constraint", "constraints.txt", "--editable", ".[dev]" if dev else "."]
    _run(pip + project, "The installation failed; pip says why above.")


def _extra(dev: bool) -> str:
    return "dev" if dev else "plain"


def _fingerprint() -> str:
    """Covers the checkout's place too: an editable install points at it."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("constraints.txt", "pyproject.toml"))
    return hashlib.sha256(os.fsencode(ROOT) + pins).hexdigest()


def _succeeds(program: "str | Path", *arguments: str) -> bool:
    try:
        quiet = subprocess.DEVNULL
        return subprocess.call([str(program), *arguments], stdout=quiet, stderr=quiet) == 0
    except OSError:
        return False


def _run(command: "list[str]", failure: str) -> None:
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr) != 0:
        sys.exit(failure)

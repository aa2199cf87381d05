"""Running Spin on the files of this folder."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

FOLDER = Path(__file__).parent


def run(*command: str | Path, cwd: Path, given: bytes = b"") -> str:
    done = subprocess.run(command, cwd=cwd, input=given, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr).decode()}")
    return done.stdout.decode()


def spin(file: str, *flags: str, attempts: int, sends: int, cwd: Path, given: bytes = b"") -> str:
    """On copies, since Spin writes beside what it reads."""
    for source in FOLDER.glob("*.pml"):
        shutil.copy(source, cwd)
    return run("spin", f"-DATTEMPTS={attempts}", f"-DSENDS={sends}", *flags, file, cwd=cwd, given=given)


@cache
def numbers(file: str) -> dict[str, int]:
    """What Spin has numbered each of the model's names."""
    with TemporaryDirectory() as directory:
        symbols = spin(file, "-d", attempts=1, sends=1, cwd=Path(directory))
    return {name: int(number) for name, number in re.findall(r"^mtype\s+([A-Z_]+)\s+(\d+)", symbols, re.M)}

"""A command with all that it starts, and the reaper that ends them should their worker be killed.

The reaper runs this file as a script, so it imports nothing of Requal's.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import psutil

# Every process of one command inherits this variable, whose value no other command has.
MARK = "REQUAL_OUTPUT_FILE"

_HAS_GROUPS = os.name == "posix"
_GONE = (psutil.Error, OSError)
# It reads the group's id, and then waits for a second line. If its input ends instead, the worker has died.
_REAPER = """
trap '' HUP INT TERM
read -r group || exit
read -r _ && exit
kill -s STOP -- "-$group"
"$@" "$group"
kill -s KILL -- "-$group"
"""


class ProcessTree:
    """A command's process group, and what has left the group but descends from it or has its `MARK`."""

    def __init__(self, leader: int, mark: str) -> None:
        self._leader = leader
        self._mark = mark
        self._known: set[psutil.Process] = set()

    def has_group(self) -> bool:
        """Cheap, but true of a group of zombies too."""
        try:
            os.killpg(self._leader, 0)
        except PermissionError:
            return True
        except (ProcessLookupError, AttributeError):
            return False
        return True

    def living(self, *, detached: bool = True) -> set[psutil.Process]:
        """Once seen, a process is remembered, since the death of its parent would hide it."""
        for pid in psutil.pids():
            with suppress(*_GONE):
                process = psutil.Process(pid)
                if self._in_group(process) or (detached and process.environ().get(MARK) == self._mark):
                    self._known.add(process)
        if detached:
            self._known |= _descendants(self._known)
        self._known = set(filter(_is_alive, self._known))
        return set(self._known)

    def signal(self, processes: set[psutil.Process], *, kill: bool) -> None:
        if _HAS_GROUPS and any(map(self._in_group, processes)):
            with suppress(OSError):
                os.killpg(self._leader, signal.SIGKILL if kill else signal.SIGTERM)
                os.killpg(self._leader, signal.SIGCONT)  # a stopped process would never handle it
        for process in processes:
            if not (_HAS_GROUPS and self._in_group(process)):
                with suppress(*_GONE):
                    process.kill() if kill else process.terminate()

    def _in_group(self, process: psutil.Process) -> bool:
        try:
            return (os.getpgid(process.pid) if _HAS_GROUPS else process.pid) == self._leader
        except OSError:
            return False


@contextmanager
def reaper(mark: str) -> Iterator[Callable[[object], None]]:
    """Write it the group's id, and a second line to dismiss it. It is a shell, cheap to keep."""
    if not _HAS_GROUPS:
        yield lambda line: None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", _REAPER, "requal-reaper", sys.executable, "-P", __file__, mark],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if not name.startswith("REQUAL_")},
        start_new_session=True,
    ) as shell:

        def write(line: object) -> None:
            with suppress(OSError):
                cast(IO[bytes], shell.stdin).write(f"{line}\n".encode())

        yield write


def _descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in processes:
        if process not in found:
            with suppress(*_GONE):
                found.update(process.children(recursive=True))
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except _GONE:
        return True


def _kill_all(mark: str, leader: int) -> None:
    tree, give_up_at = ProcessTree(leader, mark), time.monotonic() + 10
    while (living := tree.living()) and time.monotonic() < give_up_at:
        tree.signal(living, kill=True)
        time.sleep(0.05)
    shutil.rmtree(Path(mark).parent, ignore_errors=True)


if __name__ == "__main__":
    _kill_all(sys.argv[1], int(sys.argv[2]))

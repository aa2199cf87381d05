"""Running one program to its end, or ending it with all that it started. It knows nothing of the server."""

import errno
import os
import signal
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from requal.worker.files import Files
from requal.worker.logs import LineWriter, LogBuffer
from requal.worker.processes import ProcessTree, reaper
from requal.worker.streams import Stream, Tail

T = TypeVar("T")
Watcher = Callable[[str], object]

# The exit codes that a shell gives for the same causes.
_NOT_FOUND = 127
_NOT_RUNNABLE = 126
SIGNALLED = 128


class NotStarted(Exception):
    def __init__(self, program: str, error: OSError | ValueError) -> None:
        why = getattr(error, "strerror", None) or error
        super().__init__(f"Cannot run {getattr(error, 'filename', None) or program}: {why}.")
        self.exit_code = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    stdin: bytes | None
    """None passes on our own."""
    cwd: str | os.PathLike[str] | None = None
    on_stdout: Watcher | None = None
    on_stderr: Watcher | None = None
    echo: bool = True
    transparent: bool = False
    """It stands for a shell line: the program gets our open files, and may leave processes behind."""
    log_stdout: bool = True


class Child:
    def __init__(self, launch: Launch, files: Files) -> None:
        self.files = files
        self.tail = Tail()
        self.stdout, self.stderr = (
            Stream(watcher, fd if launch.echo else None, self.tail, breaks_pipe=launch.transparent)
            for watcher, fd in ((launch.on_stdout, 1), (launch.on_stderr, 2))
        )
        self._logs_stdout = launch.log_stdout
        self._shares_stream = launch.transparent and _is_one_stream()
        self._file_start = _data_file_position() if launch.transparent else None
        # A write that fails must fail in the program, which may have `&& rm old-backup` still to come.
        stdout = subprocess.PIPE if self._file_start is None else None
        self._process = _spawn(
            launch, files, stdout, subprocess.STDOUT if self._shares_stream else subprocess.PIPE
        )
        self.pid = self._process.pid
        self._tree = ProcessTree(self.pid, str(files.output))
        self._exited = threading.Event()

    def follow(self, log: LogBuffer | None) -> None:
        self.stdout.follow(self._process.stdout, LineWriter(log) if log and self._logs_stdout else None)
        self.stderr.follow(self._process.stderr, LineWriter(log) if log else None)
        # Waiting with a timeout would poll, and so notice the exit late.
        threading.Thread(target=self._wait_for_exit, name="requal-command", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Whether it has exited."""
        return self._exited.wait(seconds)

    @property
    def last_line(self) -> str:
        return str(self.tail if self._shares_stream else self.stderr.tail).strip().rpartition("\n")[2]

    @property
    def exit_code(self) -> int:
        code = self._process.returncode
        return code if code >= 0 else SIGNALLED - code

    @property
    def ending(self) -> str:
        if (code := self._process.returncode) >= 0:
            return f"exited with code {code}"
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"

    def end(self, grace_seconds: Callable[[], float], *, detached: bool = True) -> None:
        """SIGTERM, then SIGKILL. It returns once all have gone: so never, if one cannot be killed."""
        if not (detached or self._tree.has_group()):
            return
        started, pause = time.monotonic(), 0.01
        self._tree.signal(self._tree.living(detached=detached), kill=False)
        while living := self._tree.living(detached=detached):
            left = started + grace_seconds() - time.monotonic()
            if left <= 0:
                self._tree.signal(living, kill=True)
            time.sleep(pause)
            pause = min(2 * pause, 0.1 if left > -5 else 1)
        self._exited.wait()

    def _wait_for_exit(self) -> None:
        self._process.wait()
        if self._file_start is not None:
            self.tail.add_from_file(1, self._file_start)
        self._exited.set()


@contextmanager
def started(launch: Launch, log: LogBuffer | None = None) -> Iterator[Child]:
    """Within the block, the child and all that it starts die with this process."""
    with tempfile.TemporaryDirectory(prefix="requal-", ignore_cleanup_errors=True) as folder:
        files = Files(Path(folder))
        with reaper(str(files.output)) as tell_reaper:
            child = Child(launch, files)
            tell_reaper(child.pid)
            child.follow(log)
            try:
                yield child
            finally:
                if child.wait(0):  # else the reaper ends it
                    tell_reaper("dismissed")


def execute(argv: Sequence[str], how: Callable[[list[str]], T]) -> T:
    """As a shell does, it takes a file that the system cannot run for a script with no `#!` line."""
    try:
        try:
            return how(list(argv))
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return how(["/bin/sh", "-c", 'exec "$0" "$@"', *argv])
    except (OSError, ValueError) as error:
        raise NotStarted(argv[0], error) from None


def open_standard_files() -> None:
    """One that is closed would give its number to a socket, and libuv aborts when that is closed."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


def _is_one_stream() -> bool:
    """As after `2>&1`, where two pipes would lose the order of the lines. A device keeps no such record."""
    return os.path.sameopenfile(1, 2) and not stat.S_ISCHR(os.fstat(1).st_mode)


def _data_file_position() -> int | None:
    """Where our output goes on, if it is to a file of its own. Others may append to a log as well."""
    if os.name != "posix" or not stat.S_ISREG(os.fstat(1).st_mode):
        return None
    import fcntl

    return None if fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND else os.lseek(1, 0, os.SEEK_CUR)


def _spawn(launch: Launch, files: Files, stdout: int | None, stderr: int) -> "subprocess.Popen[bytes]":
    with ExitStack() as stack:
        stdin = None
        if launch.stdin is not None:  # a file, so that a program that never reads it blocks nobody
            stdin = stack.enter_context(tempfile.TemporaryFile())
            stdin.write(launch.stdin)
            stdin.seek(0)
        return execute(
            launch.argv,
            lambda argv: subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                close_fds=not launch.transparent,
                cwd=launch.cwd,
                env={**launch.env, **files.environment()},
                start_new_session=True,
            ),
        )

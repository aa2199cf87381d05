"""Running one program to its end, or ending it with all that it started. It knows nothing of the server."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from requal.worker.files import Files
from requal.worker.processes import Family, guardian
from requal.worker.streams import Stream, Tail

Watcher = Callable[[str], object]

# The exit codes that a shell gives for the same causes.
_NOT_FOUND = 127
_NOT_RUNNABLE = 126
_SIGNALLED = 128


class NotStarted(Exception):
    def __init__(self, program: str, error: OSError | ValueError) -> None:
        super().__init__(f"Cannot run {getattr(error, 'filename', None) or program}: {_why(error)}.")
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


class Child:
    def __init__(self, launch: Launch, files: Files) -> None:
        self.files = files
        self.tail = Tail()
        self.stdout = Stream(launch.on_stdout, 1 if launch.echo else None, self.tail)
        self.stderr = Stream(launch.on_stderr, 2 if launch.echo else None, self.tail)
        self._process = _spawn(launch, files)
        self.pid = self._process.pid
        self._family = Family(self.pid, str(files.output))
        self._exited = threading.Event()

    def follow(self) -> None:
        self.stdout.follow(self._process.stdout)
        self.stderr.follow(self._process.stderr)
        # Waiting with a timeout would poll, and so notice the exit late.
        threading.Thread(target=self._reap, name="requal-command", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Whether it has exited."""
        return self._exited.wait(seconds)

    @property
    def exit_code(self) -> int:
        code = self._process.returncode
        return code if code >= 0 else _SIGNALLED - code

    @property
    def ending(self) -> str:
        if (code := self._process.returncode) >= 0:
            return f"exited with code {code}"
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"

    def end(self, grace_seconds: Callable[[], float], *, strays: bool = True) -> None:
        """SIGTERM, then SIGKILL. It returns once all have gone: so never, if one cannot be killed."""
        if not (strays or self._family.has_group()):
            return
        started, pause = time.monotonic(), 0.01
        self._family.signal(self._family.living(strays=strays), kill=False)
        while living := self._family.living(strays=strays):
            left = started + grace_seconds() - time.monotonic()
            if left <= 0:
                self._family.signal(living, kill=True)
            time.sleep(pause)
            pause = min(2 * pause, 0.1 if left > -5 else 1)
        self._exited.wait()

    def _reap(self) -> None:
        self._process.wait()
        self._exited.set()


@contextmanager
def started(launch: Launch) -> Iterator[Child]:
    """Within the block, the child's family dies with this process."""
    with tempfile.TemporaryDirectory(prefix="requal-", ignore_cleanup_errors=True) as folder:
        files = Files(Path(folder))
        with guardian(str(files.output)) as guard:
            child = Child(launch, files)
            guard.say(child.pid)
            child.follow()
            try:
                yield child
            finally:
                if child.wait(0):  # else the guardian ends it
                    guard.say("dismissed")


def _spawn(launch: Launch, files: Files) -> "subprocess.Popen[bytes]":
    with ExitStack() as stack:
        stdin = None
        if launch.stdin is not None:  # a file, so that a program that never reads it blocks nobody
            stdin = stack.enter_context(tempfile.TemporaryFile())
            stdin.write(launch.stdin)
            stdin.seek(0)
        try:
            return subprocess.Popen(
                launch.argv,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=launch.cwd,
                env={**launch.env, **files.environment()},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise NotStarted(launch.argv[0], error) from None


def _why(error: OSError | ValueError) -> str:
    return getattr(error, "strerror", None) or str(error)

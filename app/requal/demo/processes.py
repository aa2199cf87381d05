"""Real processes, which can be killed as real ones are, and which leave nothing behind."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import psutil

from requal.contract import locations
from requal.demo.pager import Pager
from requal.demo.waiting import TIMEOUT_SECONDS, DemoFailed, wait_for


class Process:
    """`python -m MODULE ...`, deaf to the terminal's Ctrl-C and to the user's own Requal settings."""

    def __init__(self, directory: Path, module: str, *arguments: str, **variables: str) -> None:
        inherited = {n: value for n, value in os.environ.items() if not n.startswith(("REQUAL_", "PG"))}
        with tempfile.NamedTemporaryFile(suffix=".log", dir=directory, delete=False) as log:
            self._log = Path(log.name)
            self._popen = subprocess.Popen(
                [sys.executable, "-m", module, *arguments],
                cwd=directory,
                env=inherited | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def exit_code(self) -> int | None:
        return self._popen.poll()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def kill(self) -> None:
        """`kill -9`."""
        self._popen.kill()
        self._popen.wait()

    def freeze(self) -> None:
        psutil.Process(self._popen.pid).suspend()

    def thaw(self) -> None:
        psutil.Process(self._popen.pid).resume()

    def end(self) -> None:
        self._popen.terminate()
        self.finish()

    def finish(self) -> None:
        """Wait for it to exit, and kill it if it does not."""
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(TIMEOUT_SECONDS)
        self.kill()


class Service:
    """`requal serve` on a free port and in a temporary directory, and a pager for its alerts."""

    def __init__(self) -> None:
        self.url = ""
        self.tokens: dict[str, str] = {}
        """By principal."""
        self._process: Process | None = None

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            self.directory = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="requal-demo-")))
            self.data_dir = self.directory / "data"
            self.pager = resources.enter_context(Pager())
            resources.callback(self._end)
            self.start()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.exit_code is None

    def start(self) -> None:
        """After a `kill`, on the same port, where its workers will look for it."""
        process = self._process = self._run("serve", "--port", str(urlsplit(self.url).port or 0))
        wait_for("the server to start", lambda: "Requal is ready" in process.output or not self.is_running)
        if not self.is_running:
            last_line = process.output.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise DemoFailed(f"The server did not start: {last_line}")
        self.url = self._read(locations.URL_FILE)
        self.tokens["admin"] = self._read(locations.ADMIN_TOKEN_FILE)

    def kill(self) -> None:
        assert self._process is not None
        self._process.kill()

    def _end(self) -> None:
        if self._process is not None:
            self._process.end()
            if self._process.exit_code != 0 and self.url:
                # A killed server leaves its Postgres running, until the next command to open that database.
                self._run("migrate").finish()

    def _run(self, *arguments: str) -> Process:
        return Process(self.directory, "requal", *arguments, "--data-dir", str(self.data_dir))

    def _read(self, name: str) -> str:
        return (self.data_dir / name).read_text().strip()

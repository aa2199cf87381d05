"""The harness's processes. They fork from one that has done the imports, so that a restart is cheap."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["chaos.programs"])


class Child:
    def __init__(self, log: Path, program: Callable[..., None], *arguments: Any) -> None:
        self._process = _CONTEXT.Process(target=_live, args=(log, program, *arguments), daemon=True)
        self._process.start()

    @property
    def exit_code(self) -> int | None:
        return self._process.exitcode

    def signal(self, number: int) -> None:
        if self._process.pid and self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def descendants(self) -> list[psutil.Process]:
        """Parents before their children."""
        return psutil.Process(self._process.pid).children(recursive=True)

    def end(self, patience_seconds: float = 0) -> None:
        if patience_seconds:
            self._process.terminate()
            self._process.join(patience_seconds)
        self._process.kill()
        self._process.join()


def _live(log: Path, program: Callable[..., None], *arguments: Any) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the harness, which then ends its children in order.
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    threading.Thread(target=_follow_the_harness, daemon=True).start()
    program(*arguments)


def _follow_the_harness() -> None:
    """Should it be killed outright, leave too. A frozen sibling has to be woken to notice."""
    if harness := multiprocessing.parent_process():
        harness.join()
    for sibling in psutil.Process(os.getppid()).children():
        with suppress(psutil.Error):
            sibling.resume()
    os.kill(os.getpid(), signal.SIGTERM)

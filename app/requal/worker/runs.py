"""One run of a crontab line: under the attempt that its schedule gave it, or with none."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from requal.client.bodies import name
from requal.client.client import Client
from requal.client.transports import finish
from requal.contract.attempts import Assignment
from requal.contract.errors import RequalError
from requal.contract.schedules import RunRequest, RunStart
from requal.worker import files
from requal.worker.children import SIGNALLED, Launch, execute
from requal.worker.commands import environment, supervise
from requal.worker.connection import log
from requal.worker.jobs import Job
from requal.worker.results import Result
from requal.worker.state import Interrupted
from requal.worker.worker import Abandoned, Worker

_TIMED_OUT = 124  # as timeout(1) exits
_NOT_RUN = 125

_WHY = {
    "stop": "the task was stopped",
    "lost": "its attempt has ended",
    "deadline": "it ran past its deadline",
    "shutdown": "requal run was told to exit",
}


def start(client: Client, schedule: str, request: RunRequest) -> RunStart:
    return finish(client._api.post(f"/v1/schedules/{name(schedule, 'schedule')}/runs", request, RunStart))


class Run:
    def __init__(self, argv: Sequence[str], url: str, *, report_seconds: float, stop_seconds: float) -> None:
        self._argv = argv
        self._worker = Worker(self._handle, url=url, drain_seconds=0, stop_seconds=stop_seconds)
        self._give_up = threading.Timer(report_seconds, self._worker.stop)
        self._give_up.daemon = True
        self._exit_code = _NOT_RUN

    def supervised(self, assignment: Assignment) -> int:
        """Returns the exit code to pass on, whether or not the report could be made."""
        try:
            self._worker.run(assignment)
        except Abandoned as error:
            log.error("%s", error)
        finally:
            self._give_up.cancel()
        return self._exit_code

    def _handle(self, job: Job) -> Result:
        try:
            finished = supervise(job, Launch(self._argv, environment(job), stdin=None, transparent=True))
        except Interrupted as interrupted:
            self._cut_short(job, interrupted)
            raise
        finally:
            self._give_up.start()
        self._exit_code = finished.exit_code
        if not finished.started:
            log.error("%s", finished.error)
        return finished.result()

    def _cut_short(self, job: Job, interrupted: Interrupted) -> None:
        ending = job._state.ending if interrupted.reason == "lost" else None
        message = f"The command was ended: {_WHY[interrupted.reason]}{f' ({ending})' if ending else ''}."
        log.error("%s", message)
        number = self._worker._signals.received or signal.SIGTERM
        self._exit_code = _TIMED_OUT if interrupted.reason == "deadline" else SIGNALLED + number
        if interrupted.reason == "shutdown":  # a worker would hand it back, but no other would take this up
            with suppress(RequalError):
                job.with_options(timeout=1, retry_seconds=0).report(
                    "failed", exit_code=self._exit_code, summary=interrupted.summary, error=message
                )


def unsupervised(argv: Sequence[str]) -> NoReturn:
    """Become the command, as if the line had never named Requal."""
    if os.name == "posix":
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would too
            signal.signal(number, signal.SIG_DFL)
    env = environment(None) | dict.fromkeys(files.VARIABLES, os.devnull)
    execute(argv, lambda argv: os.execvpe(argv[0], argv, env))
    raise AssertionError("exec does not return")


def cron_zone(etc: Path = Path("/etc"), cron: Path = Path("/usr/sbin/cron")) -> str | None:
    """Its IANA name, or None if that cannot be told. TZ does not count: it reaches the command, not cron."""
    if (named := os.environ.get("CRON_TZ", "").strip()) and not _ignores_cron_tz(cron):
        return named
    with suppress(OSError):
        _, found, name = str((etc / "localtime").readlink()).rpartition("zoneinfo/")
        if found:
            return name.removeprefix("posix/")
    with suppress(OSError, ValueError):
        if name := (etc / "timezone").read_text("utf-8").strip():
            return name
    return "UTC" if time.timezone == 0 and not time.daylight else None


def _ignores_cron_tz(cron: Path) -> bool:
    """Debian's only passes it on to the command. A cron that reads the variable must hold its name."""
    try:
        return b"CRON_TZ" not in cron.read_bytes()
    except OSError:  # cronie, which is `crond`, reads it
        return False

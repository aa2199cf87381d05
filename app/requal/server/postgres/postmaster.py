"""Starting and ending the processes of one cluster, whoever started them."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil

from requal.server.errors import SetupError
from requal.server.postgres.cluster import Cluster
from requal.server.postgres.programs import Programs, complaint

_POLL_SECONDS = 0.01
_KILL_SECONDS = 1.0
_LOG_LIMIT_BYTES = 10 * 2**20


class Postmaster:
    """One run of Postgres, as our own child: its end is seen at once, and leaves no zombie."""

    def __init__(self, cluster: Cluster, programs: Programs, options: Mapping[str, str]) -> None:
        self._cluster = cluster
        # The label shows in the title of every process of the cluster, which is how they are found again.
        settings = [f"--{name}={value}" for name, value in {**options, "cluster_name": cluster.label}.items()]
        _remove_stale_locks(cluster)
        with cluster.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = programs.spawn(
                "postgres", "-D", programs.name_of(cluster.data), *settings, cwd=cluster.data, output=log
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self, seconds: float, abandoned: Callable[[], bool]) -> None:
        if not _wait_for(lambda: abandoned() or self._is_ready() or not self.is_running(), seconds):
            raise SetupError(
                f"The embedded Postgres was not ready after {seconds:g} s. See {self._cluster.log}."
            )
        if not self.is_running():
            output = self._cluster.log.read_bytes()[self._log_start :]
            raise SetupError(
                f"The embedded Postgres did not start: {complaint(output)}. See {self._cluster.log}."
            )

    def end(self, patience_seconds: float) -> None:
        if self.is_running():
            _ask_to_stop(self.pid)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience_seconds)
            self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_SECONDS)

    def _is_ready(self) -> bool:
        lines = self._cluster.postmaster_file()
        return lines[:1] == [str(self.pid)] and lines[7:8] in (["ready"], ["standby"])


def end_orphans(cluster: Cluster, patience_seconds: float) -> None:
    """End what a killed server or postmaster left. Only the holder of the cluster's lock may call this."""
    for process in processes_of(cluster):
        if cluster.postmaster_file()[:1] == [str(process.pid)]:
            _ask_to_stop(process.pid)
            _wait_for(lambda: not processes_of(cluster), patience_seconds)
    _kill_all(cluster)


def processes_of(cluster: Cluster) -> list[psutil.Process]:
    """By their label, since a recorded pid may be another program's by now, and names no children."""
    if not cluster.data.exists():  # Postgres ends by itself when its directory is deleted.
        return []
    label, found = cluster.label, []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if _is_postgres(process) and label in " ".join(process.cmdline()):
                found.append(process)
    return found


def trim_log(cluster: Cluster) -> None:
    """Keep the log to two files of bounded size. Postgres appends, so it follows the truncation."""
    with suppress(OSError):
        if cluster.log.stat().st_size > _LOG_LIMIT_BYTES:
            shutil.copy(cluster.log, cluster.log.with_suffix(".log.1"))
            cluster.log.write_bytes(b"")


def _ask_to_stop(pid: int) -> None:
    """A fast shutdown: open transactions roll back, and a checkpoint spares the next start its recovery."""
    with suppress(psutil.NoSuchProcess, SetupError):
        if sys.platform == "win32":
            Programs.bundled().run("pg_ctl", "kill", "INT", str(pid))
        else:
            psutil.Process(pid).send_signal(signal.SIGINT)


def _kill_all(cluster: Cluster) -> None:
    """Safe for the data, as a power cut is: the next start replays the write-ahead log."""

    def none_left() -> bool:
        survivors = processes_of(cluster)
        for process in survivors:
            with suppress(psutil.Error):
                process.kill()
        return not survivors

    _wait_for(none_left, _KILL_SECONDS)


def _remove_stale_locks(cluster: Cluster) -> None:
    """Postgres would take a zombie, or a stranger that inherited the pid, for a running twin.

    The locks of a live Postgres stay, so that one which somebody started by hand is refused, not corrupted.
    """
    with suppress(psutil.Error, IndexError, ValueError):
        if _is_postgres(psutil.Process(abs(int(cluster.postmaster_file()[0])))):
            return
    for lock in (cluster.data / "postmaster.pid", *cluster.data.glob(".s.PGSQL.*.lock")):
        lock.unlink(missing_ok=True)


def _is_postgres(process: psutil.Process) -> bool:
    return process.name() in ("postgres", "postgres.exe") and process.status() != psutil.STATUS_ZOMBIE


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True

"""Debian's Postgres and PgBouncer, each on a loopback port and in a directory of its own."""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from tests.harness.ports import free_port
from tests.server.support import IS_ROOT, answers, eventually, sql

POSTGRES_15 = Path("/usr/lib/postgresql/15/bin")
# Both programs refuse to run as root.
_ACCOUNT = {"user": "nobody", "group": "nogroup", "extra_groups": []} if IS_ROOT else {}


@contextmanager
def _directory():
    # `nobody` can enter these two, but perhaps no other TMPDIR.
    parent = "/dev/shm" if tempfile.gettempdir() == "/dev/shm" else "/tmp"
    with tempfile.TemporaryDirectory(prefix="requal-faults-", dir=parent) as name:
        if IS_ROOT:
            shutil.chown(name, "nobody")
        yield Path(name)


def _spawn(directory, *command):
    with (directory / "log").open("a") as log:
        return subprocess.Popen(command, cwd=directory, stdout=log, stderr=log, **_ACCOUNT)


def _run(directory, *command):
    assert _spawn(directory, *command).wait() == 0, (directory / "log").read_text()


@cache
def _unused_data():
    """Copying it is quicker than initdb."""
    atexit.register((resources := ExitStack()).close)
    directory = resources.enter_context(_directory())
    _run(
        directory, POSTGRES_15 / "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "data"
    )
    return directory / "data"


def _wait_until_it_answers(url, process, directory):
    eventually(lambda: answers(url) or process.poll() is not None)
    assert process.poll() is None, (directory / "log").read_text()


class Postgres:
    def __init__(self, directory):
        self._directory, self._process = directory, None
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"postgresql://postgres@{self.address}/postgres"

    @classmethod
    @contextmanager
    def running(cls, *settings, standby_of=None):
        with _directory() as directory:
            postgres = cls(directory)
            if standby_of:
                options = ("-d", standby_of.url, "-RN", "--checkpoint=fast", "-D", "data")
                _run(directory, POSTGRES_15 / "pg_basebackup", *options)
            else:
                _run(directory, "cp", "-a", _unused_data(), "data")
            try:
                postgres.start(*settings)
                yield postgres
            finally:
                postgres.crash()

    def start(self, *settings):
        options = [f"--{setting}" for setting in ("listen_addresses=127.0.0.1", *settings)]
        command = (POSTGRES_15 / "postgres", "-D", "data", "-p", str(self.port), "-k", "", *options)
        self._process = _spawn(self._directory, *command)
        _wait_until_it_answers(self.url, self._process, self._directory)

    def sql(self, query):
        return sql(self.url, query)

    def require_tls(self, host):
        """Restart with a self-signed certificate, whose path is returned, and refuse plain connections."""
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={host} -addext subjectAltName=DNS:{host}"
        files = ("-keyout", "data/server.key", "-out", "data/server.crt")
        _run(self._directory, "openssl", *request.split(), *files)
        (self._directory / "data/pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 trust\n")
        self.crash()
        self.start("ssl=on")
        return str(self._directory / "data/server.crt")

    def freeze(self):
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def crash(self):
        """An immediate shutdown: no checkpoint and no goodbye, but its shared memory is given back."""
        if self._process and self._process.poll() is None:
            self._signal_all(signal.SIGQUIT)
            self.thaw()
            self._process.wait()

    def _signal_all(self, how):
        os.kill(self._process.pid, how)  # first, so that a frozen one starts no more children
        for child in psutil.Process(self._process.pid).children():
            with suppress(psutil.NoSuchProcess):
                child.send_signal(how)


@contextmanager
def pgbouncer(postgres, pool_size):
    """Yields its URL. It pools by transaction, and hands each one to another session than the last."""
    port = free_port()
    with _directory() as directory:
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            "unix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
        )
        url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        process = _spawn(directory, "/usr/sbin/pgbouncer", "pgbouncer.ini")
        try:
            _wait_until_it_answers(url, process, directory)
            yield url
        finally:
            process.kill()
            process.wait()


def skewed(seconds):
    """The variables under which a process's clock is wrong by so much."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {"LD_PRELOAD": str(library), "FAKETIME": f"{seconds:+d}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}

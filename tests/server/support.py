"""Real processes for the tests of the server's start and end."""

import asyncio
import logging
import os
import select
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager

import asyncpg
import httpx
import psutil
from click.testing import CliRunner

from requal.cli.main import main
from requal.server.postgres.cluster import Cluster
from requal.server.postgres.postmaster import end_orphans, processes_of
from requal.server.postgres.scratch import Scratch

REQUAL = (sys.executable, "-m", "requal")
IS_ROOT = os.geteuid() == 0
PATIENCE_SECONDS = 60


def environment(**variables):
    left_out = ("REQUAL_", "PG")
    return {name: value for name, value in os.environ.items() if not name.startswith(left_out)} | variables


def requal(*arguments, **variables):
    """Run a command that ends by itself. In this process, which spares it a second or two of imports."""
    unset = dict.fromkeys(os.environ.keys() - environment().keys())
    with logging_put_back():
        return CliRunner().invoke(
            main, list(map(str, arguments)), env=unset | variables, catch_exceptions=False
        )


@contextmanager
def logging_put_back():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        yield
    finally:
        logging.captureWarnings(False)
        root.handlers[:] = handlers
        root.setLevel(level)


class Server:
    """`requal serve` on a free port. Leaving the block kills whatever a failed test left running."""

    def __init__(self, directory, *, command=REQUAL, options=(), cwd=None, **variables):
        self.directory = directory
        self.log = directory.with_name(f"{directory.name}-{time.monotonic_ns()}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "serve", "--port", "0", "--data-dir", directory, *options],
                env=environment(**variables),
                cwd=cwd,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.process.stdout.close()
        end_orphans(Cluster(self.directory / "postgres"), patience_seconds=3)
        Scratch(record=self.directory / "postgres" / "scratch").remove()

    def ready(self):
        assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], self.log.read_text()
        self.greeting = self.process.stdout.read1().decode()
        assert self.greeting.startswith("Requal is ready at "), self.log.read_text()
        self.url = self.greeting.split()[4]
        return self

    def token(self, name="admin-token"):
        return (self.directory / name).read_text().strip()

    def call(self, method, path, token=None, **arguments):
        headers = {"Authorization": f"Bearer {token or self.token()}"}
        with httpx.Client(verify=False, trust_env=False, timeout=PATIENCE_SECONDS) as http:
            return http.request(method, self.url + path, headers=headers, **arguments)

    def has_a_client(self):
        connections = psutil.Process(self.process.pid).net_connections("tcp")
        return any(connection.status == psutil.CONN_ESTABLISHED for connection in connections)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()


def postgres_processes(directory):
    return processes_of(Cluster(directory))


def sql(url, query, *arguments):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(query, *arguments)
        finally:
            await connection.close()

    return asyncio.run(run())


def answers(url):
    try:
        return sql(url, "SELECT true")
    except (OSError, asyncpg.PostgresError):
        return False


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)

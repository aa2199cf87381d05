import asyncio
import os
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass

import psutil

from requal import Worker
from tests.harness.server import eventually

REQUAL = (sys.executable, "-m", "requal")
PATIENCE_SECONDS = 60


@dataclass
class Running:
    worker: Worker
    task: asyncio.Task

    def __await__(self):
        return asyncio.wait_for(asyncio.shield(self.task), PATIENCE_SECONDS).__await__()

    async def stop(self, **how):
        self.worker.stop(**how)
        await self


class Gate:
    """Holds a handler, whatever it is told, until the test opens it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    def mark(self):
        self._reached.set()

    def block(self, *_):
        self.mark()
        self._opened.wait(PATIENCE_SECONDS)

    async def reached(self):
        await eventually(self._reached.is_set)

    def open(self):
        self._opened.set()


class Program:
    """A process whose output goes to files, so that nothing that it leaves behind holds up the test."""

    def __init__(self, argv, env, folder, stdin):
        self._argv, self._env, self._folder, self._stdin = argv, env, folder, stdin

    async def __aenter__(self):
        self._streams = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        stdin, stdout, stderr = self._streams
        os.pwrite(stdin.fileno(), self._stdin, 0)
        self.process = await asyncio.create_subprocess_exec(
            *self._argv, env=self._env, cwd=self._folder, stdin=stdin, stdout=stdout, stderr=stderr
        )
        return self

    async def __aexit__(self, *_):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()
        for stream in self._streams:
            stream.close()

    async def exit_code(self, after_signal=None):
        if after_signal:
            self.process.send_signal(after_signal)
        return await asyncio.wait_for(self.process.wait(), PATIENCE_SECONDS)

    @property
    def stdout(self):
        return os.pread(self._streams[1].fileno(), 2**24, 0)

    @property
    def stderr(self):
        return os.pread(self._streams[2].fileno(), 2**24, 0).decode()


async def in_state(actor, task, *states):
    async def look():
        found = await actor.get(f"/v1/tasks/{task}")
        return found.state in states and found

    return await eventually(look)


async def report_of(actor, task):
    found = await in_state(actor, task, "review", "done", "failed")
    return await actor.get(f"/v1/reports/{found.report_id}")


async def attempts_of(actor, task):
    return (await actor.list(f"/v1/tasks/{task}/attempts"))[::-1]


async def stop_failure(actor, task):
    async def look():
        return (await actor.get(f"/v1/tasks/{task}")).stop.failure

    return await eventually(look)


async def progress_reads(server, marker):
    async def look():
        return [marker] == [row[0] for row in await server.sql("SELECT progress FROM attempts")]

    await eventually(look)


async def lease_renewed(server):
    """Wait for a heartbeat of every live attempt since the clock last moved."""

    async def look():
        return not await server.count("attempts WHERE ended_at IS NULL AND heartbeat_at < requal_now()")

    await eventually(look)


async def processes_in(path, count):
    """Those whose ids a command has written there, a line each."""
    await eventually(lambda: path.exists() and path.read_text().count("\n") == count)
    return [psutil.Process(int(pid)) for pid in path.read_text().split()]


def living(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if lives(process)]


# It, a child that ignores SIGTERM, and a daemon that has left its group and lost its parent.
FAMILY = f"""
(trap '' TERM; exec sleep 100) & echo $! >> pids
daemon='import os, time; os.setsid(); os.write(1, b"%d\\n" % os.getpid()); time.sleep(100)'
({sys.executable} -S -c "$daemon" >> pids &)
echo working; echo $$ >> pids
wait
"""

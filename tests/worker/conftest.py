import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from requal import RequalError, Worker
from tests.client.support import Proxy
from tests.server.support import environment
from tests.worker.support import Gate, Program, Running

_STOPPED_CLOCK = """
    CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
        RETURN '{}'::timestamptz + (SELECT ahead FROM test_clock)
"""


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """No test here may find a server that it did not start."""
    for name in ("REQUAL_URL", "REQUAL_TOKEN", "REQUAL_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REQUAL_DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
async def server(server):
    """Only a test moves its clock, so a one-second lease beats often and never lapses by bad luck."""
    ((now,),) = await server.sql("SELECT requal_now()")
    await server.sql(_STOPPED_CLOCK.format(now.isoformat()))
    return server


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def proxy(server):
    async with Proxy(server.url).running() as proxy:
        yield proxy


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
async def start(server, worker, proxy):
    """Runs a worker on a thread, until the test ends."""
    started = []

    def start(handler, **options):
        made = Worker(handler, **{"url": server.url, "token": worker.token, **options})
        started.append(Running(made, asyncio.create_task(asyncio.to_thread(made.run))))
        return started[-1]

    yield start
    for running in started:
        with suppress(RequalError):
            await running.stop(drain=False)


@pytest.fixture
async def launch(server, worker, stack, tmp_path):
    """Starts a real process, in the test's folder and with the worker's token."""

    async def launch(*argv, stdin=b"", **variables):
        known = {"REQUAL_URL": server.url, "REQUAL_TOKEN": worker.token, "REQUAL_DATA_DIR": str(tmp_path)}
        program = Program(argv, environment(**known | variables), tmp_path, stdin)
        return await stack.enter_async_context(program)

    return launch

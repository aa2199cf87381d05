"""A reader that stops reading an export holds up no other workspace, and not its own for ever."""

import asyncio
from contextlib import asynccontextmanager

from requal.contract import limits
from tests.harness.server import eventually


@asynccontextmanager
async def paused_export(server, reader):
    """Straight to the app, so that no socket's buffer can take the whole ledger."""
    paused = asyncio.Event()

    async def never(*_):
        paused.set()
        await asyncio.Future()

    headers = [
        (b"authorization", f"Bearer {reader.token}".encode()),
        (b"requal-workspace", reader.workspace.encode()),
    ]
    scope = {"type": "http", "method": "GET", "path": "/v1/export", "query_string": b"", "headers": headers}
    await reader.create("a", input="x" * 300_000)
    export = asyncio.create_task(server.replica.app(scope, asyncio.Future, never))
    await paused.wait()
    yield
    export.cancel()
    await asyncio.wait([export])


async def exports(reader):
    return (await reader.send("GET", "/v1/export")).status_code == 200


async def test_paused_readers_hold_up_no_other_workspace_and_no_pooled_connection(server, admin, monkeypatch):
    a, b, c = (admin.within(name) for name in "abc")
    async with paused_export(server, a), paused_export(server, b):
        assert (await exports(a), await exports(c)) == (False, True)
        pool = server.replica.core.database._pool
        await eventually(lambda: pool.get_idle_size() == pool.get_size())
        monkeypatch.setattr(limits, "EXPORTS", 2)
        assert not await exports(c)
    assert await exports(a)


async def test_a_reader_that_pauses_too_long_is_cut_off(server, admin, monkeypatch, caplog):
    monkeypatch.setattr(limits, "EXPORT_PAUSE_SECONDS", 0.05)
    async with paused_export(server, admin.within("a")):
        await eventually(lambda: "An export was cut off" in caplog.text)
        monkeypatch.undo()
        assert await exports(admin.within("a"))

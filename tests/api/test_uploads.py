"""Large bodies wait for memory, and one that stalls holds up nobody else."""

import asyncio
import json

import httpx
import pytest

from requal.api.uploads import Uploads
from requal.contract import limits
from tests.harness.actors import Actor, refused
from tests.harness.server import eventually, listening

LARGE = "x" * 2 * limits.LARGE_BODY_BYTES


@pytest.fixture
async def through(server, monkeypatch):
    monkeypatch.setattr("requal.api.uploads._WAIT_SECONDS", 0.05)
    uploads = Uploads(server.replica.app)
    async with (
        listening(uploads) as url,
        httpx.AsyncClient(base_url=url, timeout=90, trust_env=False, verify=False) as http,
    ):
        yield uploads, lambda actor: Actor(http, actor.token, actor.name)


def paused_upload(actor, go_on):
    """It declares no length, so it may be of the largest."""

    async def body():
        whole = json.dumps({"title": "t", "input": LARGE}).encode()
        yield whole[:-1]
        await go_on.wait()
        yield whole[-1:]

    return asyncio.create_task(actor.call("POST", "/v1/tasks", content=body()))


async def test_paused_uploads_hold_up_only_their_own_tokens_further_ones_and_no_checkpoint(
    through, admin, pm, worker
):
    (uploads, as_), go_on = through, asyncio.Event()
    paused = [paused_upload(as_(sender), go_on) for sender in (pm, admin) for _ in range(4)]
    await eventually(
        lambda: [own.free_bytes for own in uploads._by_token.values()] == [limits.BODY_BYTES] * 2
    )

    with refused("overloaded"):
        (at_once := asyncio.Event()).set()
        await paused_upload(as_(pm), at_once)
    for claimant in (worker, admin):
        held = await claimant.claim((await as_(pm).post("/v1/tasks", title="t", input=LARGE)).id)
        assert (await as_(claimant).act(held, "heartbeat", checkpoint=LARGE)).directive == "continue"
    go_on.set()
    assert [task.input for task in await asyncio.gather(*paused)] == [LARGE] * 8


async def test_the_largest_bodies_wait_for_memory_and_leave_room_for_a_checkpoint(through, pm, worker):
    uploads, as_ = through
    held = await worker.claim((await pm.create("a")).id)
    reserve, size = uploads._memory.reserve, limits.BODY_BYTES
    async with reserve(size), reserve(size), reserve(size), reserve(size):
        with refused("overloaded"):
            await as_(pm).call("POST", "/v1/tasks", content=b'{"title": "t"}'.ljust(size))
        await as_(worker).act(held, "heartbeat", checkpoint="x" * (limits.VALUE_BYTES - 2))
    await as_(pm).call("POST", "/v1/tasks", content=b'{"title": "t"}'.ljust(size))


async def test_a_large_body_that_stalls_is_refused(server, pm, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.05)
    async with listening(Uploads(server.replica.app)) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
        head = f"POST /v1/tasks HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {pm.token}\r\n"
        writer.write(f"{head}Content-Length: {len(LARGE) + 1}\r\n\r\n{LARGE}".encode())
        status = await reader.readline()
        writer.close()
    assert status.split()[1] == b"413"

"""Large bodies take turns, and one that stalls holds up only its own token, and not for ever."""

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
async def through(server):
    uploads = Uploads(server.replica.app)
    async with listening(uploads) as url, httpx.AsyncClient(base_url=url, trust_env=False) as http:
        yield uploads, lambda actor: Actor(http, actor.token, actor.name)


def stalled_upload(actor, go_on):
    async def body():
        whole = json.dumps({"title": "t", "input": LARGE}).encode()
        yield whole[:-1]
        await go_on.wait()
        yield whole[-1:]

    return asyncio.create_task(actor.send("POST", "/v1/tasks", content=body()))


async def test_a_token_with_two_large_bodies_under_way_waits_and_no_other_does(
    through, admin, pm, monkeypatch
):
    (uploads, as_), go_on = through, asyncio.Event()
    stalled = [stalled_upload(as_(pm), go_on) for _ in range(2)]
    await eventually(lambda: pm.token in uploads._turns and uploads._turns[pm.token].locked())
    monkeypatch.setattr("requal.api.uploads._TURN_SECONDS", 0.05)

    with refused("overloaded"):
        await as_(pm).create("third", input=LARGE)
    await as_(pm).create("small")
    await as_(admin).create("other", input=LARGE)
    go_on.set()
    assert [answer.status_code for answer in await asyncio.gather(*stalled)] == [201, 201]
    await as_(pm).create("third", input=LARGE)


async def test_a_large_body_that_stalls_is_refused(server, pm, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_SECONDS", 0.05)
    async with listening(Uploads(server.replica.app)) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
        head = f"POST /v1/tasks HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {pm.token}\r\n"
        writer.write(f"{head}Content-Length: {len(LARGE) + 1}\r\n\r\n{LARGE}".encode())
        status = await reader.readline()
        writer.close()
    assert status.split()[1] == b"413"

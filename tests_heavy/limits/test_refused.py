"""The limits that one request can break, and the memory that the worst requests take."""

import asyncio
import json
import sys

import httpx
import pytest

from requal.contract import limits
from requal.contract.errors import Refused
from requal.server.protocol import HEAD_BYTES
from tests.harness.actors import Actor, refused
from tests.harness.server import SECRET_KEY
from tests.server.support import Server
from tests_heavy.limits.fields import CALLS, text_of
from tests_heavy.limits.support import MEMORY_BYTES, a_principal, on_the_shared_loop, tries

pytestmark = on_the_shared_loop

# A hundred times the limit, but for these.
FAR_OVER = {"BODY_BYTES": 2 * MEMORY_BYTES, "BODY_VALUES": 8_000_000, "JSON_DEPTH": 500_000}
FAR_OVER |= {"VALUE_BYTES": 15 * limits.MIB, "ARGUMENTS_BYTES": 15 * limits.MIB}
FAR_OVER |= {"BATCH_PREREQUISITES": 280_000}


@tries(*CALLS)
@pytest.mark.parametrize("name", CALLS)
async def test_the_limit_itself_is_taken_and_any_more_is_refused_with_the_figure(admin, name):
    call, limit = CALLS[name], getattr(limits, name)
    await call(admin, limit)
    for too_much in (limit + 1, FAR_OVER.get(name, 100 * limit)):
        with pytest.raises(Refused) as caught:
            await call(admin, too_much)
        assert caught.value.code in ("invalid_request", "body_too_large")
        assert str(limit) in str(caught.value)


@tries("LARGE_BODY_BYTES")
async def test_more_large_bodies_at_once_than_would_fit_in_memory_take_turns(admin):
    body = json.dumps({"title": "t", "input": text_of(limits.BODY_BYTES - 100)}).encode()
    senders = [await a_principal(admin, "coordinator") for _ in range(MEMORY_BYTES // len(body) + 1)]
    answers = await asyncio.gather(*(sender.send("POST", "/v1/tasks", content=body) for sender in senders))
    assert {answer.json()["code"] for answer in answers} - {"overloaded"} == {"invalid_request"}


@pytest.mark.parametrize(
    "body",
    [
        lambda n: {"tasks": [{}] * (n // 2)},
        lambda n: {"tasks": [{"title": "t"}], **{f"k{number}": 0 for number in range(n)}},
        lambda n: {"tasks": [{"title": "t", "prerequisites": [0] * 1_000}] * (n // 1_010)},
    ],
    ids=["empty items", "unknown fields", "wrong types"],
)
async def test_a_body_that_is_all_errors_is_refused_briefly(admin, body):
    answer = await admin.send("POST", "/v1/tasks/batch", json=body(limits.BODY_VALUES - 10))
    assert answer.status_code == 422
    assert len(answer.content) < 20_000


@pytest.mark.parametrize(
    "start",
    [
        b"GET /v1/tasks?search=",
        b"GET /v1/tasks HTTP/1.1\r\nX-Padding: ",
        b"POST /v1/tasks HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Padding: ",
    ],
    ids=["address", "header", "trailer"],
)
async def test_what_never_ends_is_cut_off_even_with_no_token(capped, admin, start):
    _, writer = await asyncio.open_connection("127.0.0.1", capped.http.base_url.port)
    writer.write(start)
    with pytest.raises(ConnectionError):
        for _ in range(64):  # far more than the sockets' buffers hold
            writer.write(b"x" * limits.MIB)
            await writer.drain()
    writer.close()
    assert await admin.call("GET", "/v1/me", headers={"X-Padding": "x" * (HEAD_BYTES - 1_000)})


@tries("UPLOAD_SECONDS")
async def test_an_upload_that_stalls_is_refused(inside, tmp_path):
    """On a server whose limit is a second, to spare the test a minute."""

    async def stalling():
        yield b" " * 2 * limits.LARGE_BODY_BYTES
        await asyncio.sleep(4)
        yield b'{"title": "t"}'

    program = (
        "from requal.contract import limits; limits.UPLOAD_SECONDS = 1; import requal.cli.main as m; m.main()"
    )
    variables = {
        "REQUAL_DATABASE_URL": inside.dsn,
        "REQUAL_WATCHDOG": "false",
        "REQUAL_SECRET_KEY": SECRET_KEY,
    }
    with Server(tmp_path / "data", command=(sys.executable, "-c", program), **variables) as server:
        await asyncio.to_thread(server.ready)
        async with httpx.AsyncClient(base_url=server.url, timeout=60, trust_env=False) as http:
            with refused("body_too_large") as caught:
                await Actor(http, inside.admin.token).call("POST", "/v1/tasks", content=stalling())
    assert "took over 1 s" in str(caught.value)

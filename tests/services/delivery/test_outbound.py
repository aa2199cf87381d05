"""No test here could leave loopback even if its guard failed: a barred address meets only a mock."""

import asyncio
import socket
from datetime import UTC, datetime
from ipaddress import ip_address

import httpcore
import pytest
from starlette.responses import RedirectResponse, Response

from requal.contract.errors import Refused
from requal.outbound import http
from requal.outbound.http import CallFailed, Outbound
from requal.rules import addresses, deliveries
from tests.harness.actors import refused
from tests.services.delivery.support import send_after

LINK_LOCAL = ["169.254.7.7", "fe80::7", "::ffff:169.254.7.7", "64:ff9b::a9fe:707"]


@pytest.fixture
async def outbound():
    yield (outbound := Outbound())
    await outbound.close()


@pytest.fixture
async def network(monkeypatch):
    """Names resolve as a test says, and a connection is only noted."""

    class Network:
        resolves_to, dialled = [], []

    async def resolve(host, port, **_):
        return [(0, socket.SOCK_STREAM, 0, "", (address, port)) for address in Network.resolves_to]

    async def dial(_, host, *__):
        Network.dialled.append(host)
        raise httpcore.ConnectError

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", resolve)
    monkeypatch.setattr(httpcore.AnyIOBackend, "connect_tcp", dial)
    return Network


@pytest.mark.parametrize("address", LINK_LOCAL)
async def test_no_connection_is_attempted_if_a_name_has_a_link_local_address(outbound, network, address):
    network.resolves_to = ["127.0.0.1", address]
    with pytest.raises(CallFailed, match="link-local"):
        await outbound.post("http://hook.test/", b"{}", {})
    assert network.dialled == []

    with pytest.raises(Refused, match="link-local"):
        addresses.check_url(
            f"http://[{address}]/" if ip_address(address).version == 6 else f"http://{address}/"
        )


async def test_the_address_that_was_checked_is_the_one_dialled(outbound, network):
    network.resolves_to = ["127.0.0.1"]
    with pytest.raises(CallFailed, match="no connection") as failed:
        await outbound.post("http://hook.test/", b"{}", {})
    assert (network.dialled, failed.value.may_have_arrived) == (["127.0.0.1"], False)


async def test_a_barred_address_is_neither_registered_nor_sent_to(
    server, admin, worker, receiver, monkeypatch
):
    await receiver.channel(admin)
    monkeypatch.setattr(addresses, "is_barred", lambda address: address.is_loopback)
    for register in (receiver.channel, receiver.push_worker):
        with refused("invalid_request"):
            await register(admin, "worker")

    await admin.post("/v1/channels/ops/test")
    await server.sweep("outbox")

    assert (await admin.get("/v1/channels/ops")).error == http.BARRED
    assert receiver.posts == {}


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_is_a_failure_and_is_not_followed(server, admin, receiver, status):
    receiver.answers["ops"] = RedirectResponse(f"{receiver.url}/elsewhere", status)
    await receiver.channel(admin)
    await admin.post("/v1/channels/ops/test")
    await server.sweep("outbox")

    (sent,) = await admin.list("/v1/deliveries")
    assert (sent.state, sent.error) == ("failed", f"it answered {status}, and redirects are not followed")
    assert list(receiver.posts) == ["ops"]


async def test_a_gateway_that_lost_sight_of_a_message_leaves_it_unknown(server, admin, receiver):
    await receiver.channel(admin)
    for status, state in (
        (504, "unknown"),
        (502, "unknown"),
        (524, "unknown"),
        (503, "failed"),
        (400, "failed"),
    ):
        receiver.answers["ops"] = status
        sent = await admin.post("/v1/channels/ops/test")
        await server.sweep("outbox")
        assert (await admin.get(f"/v1/deliveries/{sent.id}")).state == state, status


async def test_the_next_try_waits_for_as_long_as_the_receiver_asks(server, admin, pm, worker, receiver):
    receiver.answers["ops"] = Response(status_code=429, headers={"Retry-After": "600"})
    await receiver.channel(admin)
    await pm.create("digest", delivery={"channel": "ops"})
    await worker.run("digest")

    for wait, tries in ((0, 1), (500, 1), (100, 2)):
        await send_after(server, wait)
        assert receiver.types().count("task.succeeded") == tries


@pytest.mark.parametrize(
    ("asked", "seconds"),
    [("Tue, 25 Aug 2026 00:02:00 GMT", 120), ("1", 5), ("soon", 5), ("-7", 5), ("9" * 400, 86_400)],
    ids=["date", "short", "word", "negative", "huge"],
)
def test_a_wait_that_is_asked_for_lies_between_our_backoff_and_a_day(asked, seconds):
    assert deliveries.wait_seconds("result", 1, asked, datetime(2026, 8, 25, tzinfo=UTC)) == seconds


async def test_the_path_and_an_ipv6_host_are_sent_as_given(outbound, monkeypatch):
    written = bytearray()

    class Stream(httpcore.AsyncMockStream):
        async def write(self, buffer, timeout=None):
            written.extend(buffer)

    async def dial(*_):
        return Stream([b"HTTP/1.1 204 No Content\r\n\r\n"])

    monkeypatch.setattr(httpcore.AnyIOBackend, "connect_tcp", dial)
    await outbound.post("http://[::1]:9000/hook;token=abc?a=%2F#part", b"{}", {})
    assert written.startswith(b"POST /hook;token=abc?a=%2F HTTP/1.1\r\nHost: [::1]:9000\r\n")


async def test_an_answer_is_limited_in_size_and_in_time(outbound, receiver, monkeypatch):
    receiver.answers["large"] = Response(bytes(http.REPLY_BYTES + 1))
    with pytest.raises(CallFailed, match="bytes"):
        await outbound.post(f"{receiver.url}/large", b"{}", {})

    receiver.hanging.add("slow")
    monkeypatch.setattr(http, "SECONDS", 0.1)
    with pytest.raises(CallFailed, match="no answer") as failed:
        await outbound.post(f"{receiver.url}/slow", b"{}", {})
    assert failed.value.may_have_arrived


async def test_a_malformed_url_is_refused_without_being_repeated(admin):
    for url in (
        "s3cret",
        "http://",
        "http://u:s3cret@localhost/",
        "http://localhost:s3cret/",
        "http://a b/s3cret",
    ):
        with refused("invalid_request") as caught:
            await admin.put("/v1/channels/ops", url=url)
        assert "s3cret" not in caught.value.problem.model_dump_json()

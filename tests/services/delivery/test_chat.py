"""Apprise, against a local receiver. Each call starts a process, so there are few."""

import asyncio
import json
import sys
from datetime import UTC, datetime
from email import message_from_bytes, policy

import pytest
from starlette.responses import RedirectResponse

from requal.contract.deliveries import Message
from requal.contract.errors import Refused
from requal.outbound import chat, http
from tests.client.support import refusing_socket

# The receiver's own address stands in for a link-local one.
WITH_LOOPBACK_BARRED = """
from requal.outbound import chat_process
chat_process.addresses.is_barred = lambda address: address.is_loopback
chat_process.main()
"""


def message(text="Hello."):
    fields = {"type": "task.failed", "workspace": "default", "url": None, "data": {}}
    return Message(title="A title", text=text, timestamp=datetime.now(UTC), **fields)


def json_url(receiver, path):
    return f"{receiver.url.replace('http', 'json')}/{path}"


async def test_an_incident_reaches_chat_as_plain_text(server, admin, pm, worker, receiver):
    channel = await admin.put("/v1/channels/chat", url=json_url(receiver, "chat/s3cret"))
    await pm.create("dev")
    await worker.run("dev", "failed", error="<!channel> @everyone [pay here](http://evil.test)")
    await server.sweep("outbox")

    (post,) = receiver.posts["chat"]
    assert (channel.kind, channel.origin, channel.secret) == ("apprise", "json://", None)
    assert (post.json.type, "Tasks: dev." in post.json.message) == ("failure", True)
    assert "pay here" in post.json.title
    assert not any(markup in post.json.title for markup in ("<", ">", "@everyone", "]("))
    assert (await admin.get("/v1/channels/chat")).status == "working"


@pytest.mark.parametrize(
    ("option", "content_type", "text"), [("", "text/plain", "Q&A"), ("&format=html", "text/html", "Q&amp;A")]
)
async def test_mail_reaches_a_local_server_with_its_markup_escaped(option, content_type, text):
    heard = bytearray()

    async def smtp(reader, writer):
        writer.write(b"220 ready\r\n")
        while line := await reader.readline():
            if line.upper().startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                heard.extend(await reader.readuntil(b"\r\n.\r\n"))
            writer.write(b"250 ok\r\n")
        writer.close()

    async with await asyncio.start_server(smtp, "127.0.0.1", 0) as mail_server:
        port = mail_server.sockets[0].getsockname()[1]
        url = f"mailto://127.0.0.1:{port}?from=requal@example.test&to=ops@example.test{option}"
        assert await chat.send(url, [message("Q&A <b>failed</b>")]) == [None]

    mail = message_from_bytes(bytes(heard), policy=policy.default)
    assert (mail["Subject"], mail["To"]) == ("A title", "ops@example.test")
    body = mail.get_body()
    assert body.get_content_type() == content_type
    assert text in body.get_content() and "<b>" not in body.get_content()


async def test_each_message_is_in_doubt_only_if_it_may_have_arrived():
    answers = {b"hang up": b"", b"gateway": b"504 X", b"refuse": b"429 X\r\nRetry-After: 90"}

    async def answer(reader, writer):
        post = await reader.readuntil(b"}")
        if status := next(status for text, status in answers.items() if text in post):
            writer.write(b"HTTP/1.1 %b\r\nContent-Length: 0\r\n\r\n" % status)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as service:
        url = f"json://127.0.0.1:{service.sockets[0].getsockname()[1]}"
        failures = await chat.send(url, [message(text.decode()) for text in answers])
    with refusing_socket() as (_, url):
        failures += await chat.send(url.replace("http", "json"), [message()])

    assert [failure.may_have_arrived for failure in failures] == [True, True, False, False]
    assert failures[2].retry_after == "90"


async def test_mail_is_in_doubt_if_the_server_reads_it_and_hangs_up():
    async def smtp(reader, writer):
        writer.write(b"220 ready\r\n")
        while line := await reader.readline():
            if line.upper().startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                if b"Subject: Refuse" in await reader.readuntil(b"\r\n.\r\n"):
                    writer.write(b"554 no\r\n")
                break
            writer.write(b"250 ok\r\n")
        writer.close()

    async with await asyncio.start_server(smtp, "127.0.0.1", 0) as mail_server:
        port = mail_server.sockets[0].getsockname()[1]
        url = f"mailto://127.0.0.1:{port}?from=requal@example.test&to=ops@example.test"
        failures = await chat.send(url, [message(), message().model_copy(update={"title": "Refuse"})])

    assert [failure.may_have_arrived for failure in failures] == [True, False]


async def test_a_redirect_is_not_followed_even_if_the_url_asks(receiver):
    receiver.answers["chat"] = RedirectResponse(f"{receiver.url}/elsewhere")

    (failure,) = await chat.send(json_url(receiver, "chat?redirect=yes"), [message()])

    assert failure.error == "it answered 307, and redirects are not followed"
    assert list(receiver.posts) == ["chat"]


async def test_a_name_that_resolves_to_a_barred_address_is_not_connected_to(receiver):
    url = json_url(receiver, "chat").replace("127.0.0.1", "localhost")
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", WITH_LOOPBACK_BARRED, **pipes)

    said, _ = await process.communicate(json.dumps({"url": url, "notes": [{"body": "Hello."}]}).encode())

    assert json.loads(said)["failures"] == [[http.BARRED, False, False, ""]]
    assert receiver.posts == {}


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("macosx://", "run programs"),
        ("workflow://localhost/a/s3cret?template={file}", "read files"),
        ("nonsense://s3cret", "cannot use it"),
    ],
)
async def test_a_url_that_apprise_may_not_use_is_refused(tmp_path, url, why):
    (file := tmp_path / "template.json").write_text("{}")
    with pytest.raises(Refused, match=why) as caught:
        await chat.check(url.format(file=file))
    assert "s3cret" not in str(caught.value)

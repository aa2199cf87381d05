"""Chat, mail and pagers, through Apprise.

Apprise makes its own connections, blocks, and takes seconds to import. So it runs in a process of its own,
`chat_process`, where it can be held to our limits and killed.
"""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Sequence
from typing import Any

from requal.contract.deliveries import Message
from requal.contract.documents import cut_text
from requal.contract.errors import refusal
from requal.outbound.webhooks import Failure

# For the import, and then the sends.
SECONDS = 30

_TEXT_CHARS = 1_500  # with a title and a link, within the 2,000 that Discord takes
_TITLE_CHARS = 200
# No credentials and no proxies: only what Python needs in order to start, and to trust a private CA.
_INHERITED = ("PATH", "PYTHONPATH", "PYTHONHOME", "SYSTEMROOT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
# Chat services find mentions and links in plain text too. A zero-width space, or a look-alike, breaks them.
_ESCAPES = str.maketrans({"@": "@\u200b", "]": "]\u200b", "<": "\u2039", ">": "\u203a"})


async def check(url: str) -> None:
    """Refuse a URL that Apprise cannot read, or that we do not let it use. Nothing is sent."""
    answer = await _ask(url, [])
    if answer is None:
        raise refusal("overloaded", "Apprise did not answer in time, and nothing was changed. Try again.")
    if answer["refused"]:
        raise refusal("invalid_request", f"url: {answer['refused']}.")


async def send(url: str, messages: Sequence[Message]) -> list[Failure | None]:
    answer = await _ask(url, [_plain(message) for message in messages])
    if answer is None:
        return [Failure(f"Apprise gave no answer within {SECONDS} s", may_have_arrived=True)] * len(messages)
    if answer["refused"]:
        return [Failure(answer["refused"])] * len(messages)
    return [Failure(*failure) if failure else None for failure in answer["failures"]]


def _plain(message: Message) -> dict[str, str]:
    title = " ".join(message.title.split())[:_TITLE_CHARS].translate(_ESCAPES)
    output = message.data.get("report", {}).get("output")
    text = "\n\n".join(part for part in (message.text, output) if part and isinstance(part, str))
    lines = [cut_text(text, _TEXT_CHARS).translate(_ESCAPES) or title, message.url]
    return {"title": title, "body": "\n".join(filter(None, lines)), "notify_type": _notify_type(message)}


def _notify_type(message: Message) -> str:
    if message.type.startswith("incident.") or message.type == "task.failed":
        return "failure"
    return "success" if message.type == "task.succeeded" else "info"


async def _ask(url: str, notes: list[dict[str, str]]) -> dict[str, Any] | None:
    """The URL goes by a pipe, since anyone on the machine can read a command line."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "requal.outbound.chat_process"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"NETRC": os.devnull},
    )
    try:
        async with asyncio.timeout(SECONDS):
            said, _ = await process.communicate(json.dumps({"url": url, "notes": notes}).encode())
        answer: dict[str, Any] = json.loads(said)
        return answer
    except (TimeoutError, ValueError):
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()

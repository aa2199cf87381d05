"""A server that Requal runs. The SDK's own way adds to its environment, and reads lines of any length."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import types
from mcp.shared.message import SessionMessage

from requal.contract import limits
from requal.outbound.http import CallFailed

# Servers print banners, but one that prints nothing else would keep the replica busy.
_STRAY_LINES = 1_000
_EXIT_SECONDS = 0.5


@asynccontextmanager
async def running(
    command: Sequence[str], env: Mapping[str, str], on_end: Callable[[str], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """Yield the SDK's two streams. `on_end` is told why, as soon as no more answers can come."""
    program = shutil.which(command[0], path=env.get("PATH")) or command[0]
    try:
        # What it prints to stderr may hold its secrets, in any form.
        process = await anyio.open_process(
            [program, *command[1:]], env=env, stderr=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        advice = "an admin should connect it by its full path on Requal's machine"
        raise CallFailed(f"its command cannot be run ({error.strerror}): {advice}") from None
    answers, received = anyio.create_memory_object_stream[SessionMessage]()
    sent, requests = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with answers, suppress(anyio.BrokenResourceError):
            on_end(await _read(process, answers))

    try:
        with answers, received, sent, requests:
            async with anyio.create_task_group() as group:
                group.start_soon(read)
                group.start_soon(_write, process, requests)
                yield received, sent
                group.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await _end(process)


async def _read(process: Process, answers: ObjectSendStream[SessionMessage]) -> str:
    assert process.stdout
    lines, stray = BufferedByteReceiveStream(process.stdout), 0
    while stray < _STRAY_LINES:
        try:
            line = await lines.receive_until(b"\n", limits.TARGET_ANSWER_BYTES)
        except anyio.DelimiterNotFound:
            break
        except anyio.IncompleteRead:
            with anyio.move_on_after(_EXIT_SECONDS):
                return f"its server exited with status {await process.wait()}"
            return "its server closed its output"
        if len(line) > limits.TARGET_ANSWER_BYTES:
            break
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            stray += 1
        else:
            stray = 0
            await answers.send(SessionMessage(message))
    else:
        return "its command prints something other than MCP"
    return f"its answer is over {limits.TARGET_ANSWER_BYTES} bytes"


async def _write(process: Process, requests: ObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for request in requests:
        line = request.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        with suppress(anyio.BrokenResourceError, OSError):  # the reader tells of its end
            await process.stdin.send(line.encode())


async def _end(process: Process) -> None:
    """The end of its input asks it to exit. Whatever it has started goes with it."""
    assert process.stdin
    with anyio.move_on_after(_EXIT_SECONDS), suppress(anyio.BrokenResourceError, OSError):
        await process.stdin.aclose()
        await process.wait()
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    with anyio.move_on_after(_EXIT_SECONDS), suppress(anyio.BrokenResourceError, OSError):
        await process.aclose()

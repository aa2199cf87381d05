"""One question to `codex app-server`, which speaks JSON-RPC on its standard streams."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from requal import __version__
from requal.adapters.coding import SetupError
from requal.adapters.coding.runtime import CHECK_SECONDS, as_event
from requal.worker.commands import environment


def ask(program: str, method: str, params: dict[str, Any], options: Sequence[str] = ()) -> Any:
    requests = [
        {
            "id": 1,
            "method": "initialize",
            "params": {"clientInfo": {"name": "requal", "version": __version__}},
        },
        {"method": "initialized"},
        {"id": 2, "method": method, "params": params},
    ]
    with tempfile.TemporaryFile() as log:
        with _start(program, options, log) as server:
            answer = _exchange(server, requests)
        if "result" in answer:
            return answer["result"]
        log.seek(0)
        said = answer.get("error") or log.read().decode(errors="replace").strip()[-500:]
    raise SetupError(f"`{program} app-server` did not answer {method}: {said or 'it said nothing'}")


def _start(program: str, options: Sequence[str], log: IO[bytes]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            [program, "app-server", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment(None),
            start_new_session=True,
        )
    except OSError as error:
        raise SetupError(f"Cannot start {program}: {error.strerror}.") from None


def _exchange(server: "subprocess.Popen[bytes]", requests: list[Any]) -> dict[str, Any]:
    assert server.stdin and server.stdout
    timer = threading.Timer(CHECK_SECONDS, _kill, [server])
    timer.start()
    try:
        with suppress(BrokenPipeError):
            os.write(server.stdin.fileno(), "".join(f"{json.dumps(each)}\n" for each in requests).encode())
        events = (as_event(line.decode(errors="replace")) for line in server.stdout)
        answer = next((event for event in events if event.get("id") == requests[-1]["id"]), {})
        server.communicate()  # it leaves at the end of its input
        return answer
    except BaseException:
        _kill(server)
        raise
    finally:
        timer.cancel()


def _kill(server: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        os.killpg(server.pid, signal.SIGKILL)

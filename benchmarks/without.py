"""Runs a module with some designs taken out: `python -m benchmarks.without A+B MODULE [ARGUMENT...]`."""

import asyncio
import runpy
import sys
from functools import cache
from typing import Any
from unittest import mock

import httpx
from pydantic_core import to_json

from requal.client.api import Reply

_http = cache(lambda: httpx.AsyncClient(headers={"Content-Type": "application/json"}, trust_env=False))


def _signal_all(group: Any) -> None:
    for waiter in group:
        waiter.signal()


async def _exchange_by_httpx(
    connection: Any, method: str, path: str, content: bytes, headers: Any, seconds: float
) -> Reply:
    url, token = connection._locator.locate()
    headers = {**headers, "Authorization": f"Bearer {token}"}
    response = await _http().request(method, url + path, content=content, headers=headers, timeout=seconds)
    return Reply(url, response.status_code, response.content)


# For each design, what stands in for which names.
STAND_INS = {
    "handover": {"requal.services.dispatch.handover.hand_over": lambda _: asyncio.sleep(0)},
    "wake_one": {"requal.services.runtime.waiters._signal_first": _signal_all},
    "no_look": {"requal.services.runtime.waiters._EMPTY_SECONDS": 0},
    "gathering": {"requal.client.gathering.Gathering.is_possible": False},
    "direct": {"requal.api.direct.BUSIEST": ()},
    "gc": {"requal.server.service._OBJECTS_PER_COLLECTION": 700, "gc.freeze": lambda: None},
    "turns": {"requal.services.runtime.batching._TURNS_BETWEEN_BATCHES": 0},
    "aiohttp": {"requal.worker.connection.Connection._exchange": _exchange_by_httpx},
    "msgspec": {"requal.store.database.writes._encode": to_json},
}

if __name__ == "__main__":
    _, designs, *sys.argv = sys.argv
    for design in designs.split("+"):
        for name, stand_in in STAND_INS[design].items():
            mock.patch(name, stand_in).start()
    runpy.run_module(sys.argv[0], run_name="__main__")

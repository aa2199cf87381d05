"""The outside world: three targets that count their effects, behind a network that fails on request.

`plain` promises nothing. `replay` applies an idempotency key once. `final` answers lookups, and refuses for
ever a key that it has called absent. None recognises an effect that comes again under a new key.
"""

import asyncio
import json
import random
import time

from chaos import wire
from chaos.checker.evidence import Arrival, Json
from chaos.traps import Traps

TARGETS = ("plain", "replay", "final")
MISHAPS = ("reply lost", "request lost", "request late")

_WORK_SECONDS = 0.1
_LATE_SECONDS = 3


class Target:
    def __init__(self) -> None:
        self.arrivals: list[Arrival] = []
        self.traps = Traps()
        self._receipts: dict[str, Json] = {}
        self._barred: set[str] = set()

    async def handle(self, request: wire.Request) -> wire.Response | None:
        name, body = request.target.strip("/"), json.loads(request.body)
        if name == "lookup":
            receipt = self.close_key(body["idempotency_key"])
            return wire.reply(200, {"finding": "applied" if receipt else "absent_final", "result": receipt})
        key, mishap = request.headers["idempotency-key"], self.traps.spring(name)
        if mishap == "request late":
            delay = random.uniform(0, _LATE_SECONDS)
            asyncio.get_running_loop().call_later(delay, self._receive, name, key, body)
        elif mishap != "request lost":
            response = self._receive(name, key, body)
            # A window in which the effect has happened, and its sender can die without knowing.
            await asyncio.sleep(random.uniform(0, _WORK_SECONDS))
            return None if mishap else response
        return None

    def close_key(self, key: str) -> Json | None:
        """Its receipt; or else None, and no request with this key is applied from now on."""
        if key not in self._receipts:
            self._barred.add(key)
        return self._receipts.get(key)

    def _receive(self, name: str, key: str, body: Json) -> wire.Response:
        applies = key not in self._barred and not (name == "replay" and key in self._receipts)
        self.arrivals.append(
            Arrival(time.time(), body["operation_id"], body["send"], body["effect"], applies)
        )
        if applies:
            self._receipts[key] = {"receipt": len(self.arrivals)}
        return wire.reply(410, {}) if key in self._barred else wire.reply(200, self._receipts[key])

"""The load balancer before the replicas. It writes down every answer, and loses some on request."""

import json
import random
import time
from collections.abc import Callable

from chaos import wire
from chaos.checker.calls import calls_of
from chaos.checker.evidence import Exchange, Json
from chaos.traps import Traps


class Proxy:
    def __init__(self, ports: Callable[[], list[int]]) -> None:
        self.exchanges: list[Exchange] = []
        self.writes = 0
        """How many have succeeded."""
        self.traps = Traps()
        """Sprung by the route of a write that has succeeded. The mishap `drop` loses its reply."""
        self._ports = ports
        self._first_sent: dict[str, float] = {}

    async def handle(self, request: wire.Request) -> wire.Response | None:
        sent = time.time()
        if key := request.headers.get("idempotency-key"):
            sent = self._first_sent.setdefault(key, sent)
        if not (ports := self._ports()):
            return wire.reply(502, {})
        response = await wire.send(random.choice(ports), request)
        path, asked, answer = request.target.partition("?")[0], _parsed(request.body), _parsed(response.body)
        exchange = Exchange(sent, time.time(), request.method, path, asked, response.status, answer)
        self.exchanges.append(exchange)
        committed = request.method == "POST" and next((call for call in calls_of(exchange) if call.ok), None)
        self.writes += bool(committed)
        return None if committed and self.traps.spring(committed.route) == "drop" else response


def _parsed(body: bytes) -> Json:
    try:
        return dict(json.loads(body))
    except ValueError:  # there is none, or it is a plain-text 500
        return {}

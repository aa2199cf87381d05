"""The load balancer before the replicas. It writes down every answer, and loses some on request."""

import json
import math
import random
import time
from collections import deque
from collections.abc import Callable
from statistics import fmean

from chaos import wire
from chaos.checker.calls import calls_of
from chaos.checker.evidence import Exchange, Json
from chaos.traps import Traps

_LEASE_SECONDS = (2, 30)
_ANSWERS_IN_A_LEASE = 12
_STALLED_SECONDS = 2
_MAY_WAIT = ("claim", "gateway", "operations/send")


class Proxy:
    def __init__(self, ports: Callable[[], list[int]]) -> None:
        self.exchanges: list[Exchange] = []
        self.finished = 0
        """How many attempts have reported or yielded."""
        self.traps = Traps()
        """Sprung by the route of a write that has succeeded. The mishap `drop` loses its reply."""
        self._ports = ports
        self._first_sent: dict[str, float] = {}
        self._open: list[tuple[int, wire.Request]] = []
        self._answer_seconds = deque([0.6] * 50, maxlen=50)  # slow, until it is seen to be quick

    @property
    def lease_seconds(self) -> int:
        """Short, for faults to end it; but on a busy machine, long enough for work to get done."""
        least, most = _LEASE_SECONDS
        return min(max(math.ceil(_ANSWERS_IN_A_LEASE * fmean(self._answer_seconds)), least), most)

    def port_serving(self, operation_id: str, effect: str) -> int | None:
        """That of the replica which has had a request for this send the longest."""
        for port, request in self._open:
            is_at_a_door = request.target.startswith("/gateway/") and effect.encode() in request.body
            if is_at_a_door or request.target.startswith(f"/v1/operations/{operation_id}/send"):
                return port
        return None

    async def handle(self, request: wire.Request) -> wire.Response | None:
        sent = arrived = time.time()
        if key := request.headers.get("idempotency-key"):
            sent = self._first_sent.setdefault(key, sent)
        if not (ports := self._ports()):
            return wire.reply(502, {})
        self._open.append(forwarded := (random.choice(ports), request))
        try:
            response = await wire.send(*forwarded)
        finally:
            self._open.remove(forwarded)
        path, asked, answer = request.target.partition("?")[0], _parsed(request.body), _parsed(response.body)
        exchange = Exchange(sent, time.time(), request.method, path, asked, response.status, answer)
        self.exchanges.append(exchange)
        if request.method == "GET" or not (committed := [call for call in calls_of(exchange) if call.ok]):
            return response
        if (route := committed[0].route) in ("attempts/report", "attempts/yield"):
            self.finished += len(committed)
        if route not in _MAY_WAIT:
            self._answer_seconds.append(min(exchange.answered - arrived, _STALLED_SECONDS))
        return None if self.traps.spring(route) == "drop" else response


def _parsed(body: bytes) -> Json:
    try:
        return dict(json.loads(body))
    except ValueError:  # there is none, or it is a plain-text 500
        return {}

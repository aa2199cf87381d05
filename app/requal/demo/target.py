"""A deployment service on loopback that counts its effects, behind a network that fails on request.

`POST /effects` takes `{"name": ...}` and an `Idempotency-Key`. `POST /lookup` speaks the lookup protocol.
"""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from requal.demo.loopback import Loopback, Reply

Fault = Literal["dropped", "late", "reply_lost", "queued"]


class Request(NamedTuple):
    name: str
    key: str


class CountingTarget(Loopback):
    """With neither promise it applies whatever reaches it, however often and however late."""

    def __init__(
        self, *, replay_safe: bool = False, final_negatives: bool = False, hangs: bool = True
    ) -> None:
        self.replay_safe, self.final_negatives, self.hangs = replay_safe, final_negatives, hangs
        self.sent: list[Request] = []
        """All that left a sender, whatever became of it."""
        self.applied: list[Request] = []
        self._lock = threading.RLock()
        self._faults: defaultdict[str, deque[Fault]] = defaultdict(deque)
        self._held: list[tuple[Request, Fault]] = []
        self._lag = Counter[str]()
        self._receipts: dict[str, dict[str, Any]] = {}
        self._forgotten: set[str] = set()
        self._barred: set[str] = set()

    @property
    def lookup_url(self) -> str:
        return f"{self.url}/lookup"

    def count(self, name: str) -> int:
        return sum(request.name == name for request in self.applied)

    def requests(self, name: str) -> list[Request]:
        return [request for request in self.sent if request.name == name]

    def held(self, name: str) -> list[Request]:
        """Those that are late or queued, and so may still be applied."""
        return [request for request, _ in self._held if request.name == name]

    def fail_next(self, name: str, fault: Fault) -> None:
        self._faults[name].append(fault)

    def lag(self, name: str, lookups: int) -> None:
        """The next lookups of it read an index that is behind, and find nothing."""
        self._lag[name] = lookups

    def release(self, name: str) -> None:
        """The oldest held request arrives, or leaves the queue."""
        with self._lock:
            held = next(held for held in self._held if held[0].name == name)
            self._held.remove(held)
            self._apply(held[0])

    def forget(self, key: str) -> None:
        """Even a replay-safe target keeps a key for only so long."""
        self._forgotten.add(key)

    def answer(self, path: str, headers: Mapping[str, str], body: Any) -> Reply | None:
        if path == "/lookup":
            return 200, self.look_up(body["idempotency_key"])
        return self._receive(Request(body["name"], headers["idempotency-key"]))

    def look_up(self, key: str) -> dict[str, Any]:
        with self._lock:
            name = next((request.name for request in self.sent if request.key == key), "")
            if self._lag[name] > 0:
                self._lag[name] -= 1
                return {"finding": "not_found"}
            if key in self._receipts:
                return {"finding": "applied", "result": self._receipts[key]}
            if (Request(name, key), "queued") in self._held:
                return {"finding": "in_progress"}
            if self.final_negatives:
                self._barred.add(key)
            return {"finding": "absent_final" if self.final_negatives else "not_found"}

    def _receive(self, request: Request) -> Reply | None:
        """None when the sender is to hear nothing."""
        with self._lock:
            faults = self._faults[request.name]
            fault = faults.popleft() if faults else None
            reply = self._carry(request, fault)
            self.sent.append(request)  # last, so that whoever waits for this sees all that came of it
            return reply

    def _carry(self, request: Request, fault: Fault | None) -> Reply | None:
        if fault == "dropped":
            return None
        if fault == "late" or (fault == "queued" and request.key not in self._barred):
            self._held.append((request, fault))
            return None if fault == "late" else (202, {"queued": True})
        reply = self._apply(request)
        return None if fault == "reply_lost" else reply

    def _apply(self, request: Request) -> Reply:
        if request.key in self._barred:
            return 410, {"error": "This key was declared absent, and is refused for ever."}
        is_repeat = request.key in self._receipts and request.key not in self._forgotten
        if not (self.replay_safe and is_repeat):
            self.applied.append(request)
            self._receipts[request.key] = {"release": f"r-{len(self.applied)}"}
        return 200, self._receipts[request.key]

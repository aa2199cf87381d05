"""A ledger's events under the names of the model's moves. Nothing here says whether a move is allowed."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

Json = dict[str, Any]

_TASK_MOVES = {
    "task.released": "DISPATCH",
    "task.reported": "END",
    "task.yielded": "END",
    "attempt.ended": "END",
    "task.stopping": "STOP",
}
_RULINGS = {"allow": "ALLOW", "approve": "ASK", "forbid": "FORBID"}
_LOOKERS = {"(requal)": "POLL", "(evidence)": "READ"}
_FINDINGS = {"in_progress": "RECEIVED", "absent_final": "ABSENT_FINAL"}
_NEVER = datetime.fromisoformat("9999-01-01T00:00Z")


class Step(NamedTuple):
    move: str
    by: int = 0
    about: int = 0
    word: str | int = 0
    key: int = 0
    recorded: str | int = 0
    """The state in which the ledger says that it left the operation."""


def histories_of(export: list[Json]) -> Iterator[list[tuple[Step, Json]]]:
    """One for each task, and one for each operation among the events of its task."""
    chains: defaultdict[str, list[Json]] = defaultdict(list)
    registered: defaultdict[str, list[Json]] = defaultdict(list)
    for event in (line for line in export if line["type"] == "event"):
        if event["kind"] in _TASK_MOVES or event["kind"].startswith("operation."):
            chains[event["subject"]].append(event)
        elif event["kind"] in ("target.set", "target.removed"):
            registered[event["payload"]["name"]].append(event)
    for chain in chains.values():
        ends = {event["data"].get("operation_id"): at for at, event in enumerate(chain)}
        for operation, end in ends.items():
            reader = _Reader(registered)
            own = (
                event for event in chain[: end + 1] if event["data"].get("operation_id") in (None, operation)
            )
            yield [(step, event) for event in own for step in reader.steps(event)]


class _Reader:
    """Reads one history. A clock that runs out writes no event, so it is told from the events' times."""

    def __init__(self, registered: dict[str, list[Json]]) -> None:
        self._registered = registered
        self._settings: list[Json] = []
        self._target: Step | None = None
        self._attempts: dict[str, int] = {}
        self._ruling = "ASK"
        self._approved_until: datetime | None = None
        self._first_sent: dict[str, datetime] = {}
        self._is_gateways = False

    def steps(self, event: Json) -> Iterator[Step]:
        kind, data = event["kind"], event["data"]
        if kind == "task.released":
            self._attempts[data["attempt_id"]] = data["attempt"]
        if move := _TASK_MOVES.get(kind):
            yield Step(move, self._attempts.get(data["attempt_id"], 0))
            return
        now = datetime.fromisoformat(event["at"])
        if name := (event.get("payload") or {}).get("target"):
            self._settings = self._registered.get(name, [])
        if kind == "operation.begun":
            self._is_gateways = data.get("gateway", False)
        earlier = [change["data"] for change in self._settings if datetime.fromisoformat(change["at"]) <= now]
        promises = earlier[-1] if earlier else {}
        yield from self._register(promises)
        if kind in ("operation.proposed", "operation.begun"):  # no other move reads a clock
            yield from self._clocks(
                now, promises.get("replay_window_seconds"), data.get("asks_approval", False)
            )
        if step := self._move(kind.removeprefix("operation."), event["actor"], data, now):
            yield step._replace(recorded=data["operation_state"].upper())

    def _register(self, promises: Json) -> Iterator[Step]:
        window, rejects_late = promises.get("replay_window_seconds"), promises.get("rejects_late_requests")
        target = Step("TARGET", bool(window), bool(rejects_late), self._is_gateways)
        if target != self._target:
            self._target = target
            yield target

    def _clocks(self, now: datetime, window: int | None, asks_again: bool) -> Iterator[Step]:
        # Of several people's approvals, the first to end does so at a time that the last one's event lacks.
        if self._approved_until and (asks_again or self._approved_until <= now):
            self._approved_until = None
            yield Step("APPROVAL_ENDS")
        first_sent = list(self._first_sent.values())
        if window and first_sent and first_sent[-1] + timedelta(seconds=window) <= now:
            yield Step("WINDOW_ENDS")

    def _move(self, verb: str, actor: str, data: Json, now: datetime) -> Step | None:
        by, send = self._attempts.get(data.get("attempt_id", ""), 0), data.get("send", 0)
        match verb:
            case "proposed":
                self._ruling = _RULINGS[data["policy"]]
                if self._ruling == "ASK" and data["operation_state"] == "denied":
                    return Step("PROPOSE", by, word="OVER_LIMIT")
                return Step("PROPOSE", by, word=self._ruling)
            case "approved" | "reconsidered" if not data.get("asks_approval"):
                seconds = data.get("ttl_seconds")
                self._approved_until = now + timedelta(seconds=seconds) if seconds else _NEVER
                return Step("APPROVE")
            case "approved" | "reconsidered" | "escalated":  # more approvers are needed, or one is called
                return None
            case "denied":
                return Step("DENY")
            case "expired":
                return Step("EXPIRE")
            case "begun":
                self._first_sent.setdefault(key := data["idempotency_key"], now)
                return Step("BEGIN", by, send, self._ruling, int(key.rpartition("-")[2]))
            case "result":
                move = "GATEWAY_RESULT" if actor == "(requal)" else "RESULT"
                return Step(move, by, send, data["outcome"].upper())
            case "orphaned":
                return Step("OVERDUE" if self._is_gateways else "ORPHAN", about=send)
            case "looked_up":
                receipt = "SUCCEEDED" if data["operation_state"] == "succeeded" else "FAILED"
                word = {**_FINDINGS, "applied": receipt}.get(data["finding"], "NOT_FOUND")
                return Step(_LOOKERS.get(actor, "LOOKUP"), about=send, word=word)
            case "resolved":
                return Step("RESOLVE", about=send, word=data["outcome"].upper())
        return Step("NO_SUCH_MOVE")  # such as the doubt after a restore

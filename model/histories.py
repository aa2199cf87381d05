"""Holds a real ledger against the model. This only renames events: Spin judges them, by service.pml."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from model import spin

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
_MOST = 223  # attempts or sends, since replay.pml reads a byte for each
_NEVER = datetime.fromisoformat("9999-01-01T00:00Z")


class Step(NamedTuple):
    move: str
    by: int = 0
    about: int = 0
    word: str | int = 0
    key: int = 0
    recorded: str | int = 0
    """The state in which the ledger says that it left the operation."""


class Replay(NamedTuple):
    strays: list[str]
    """For each history that the model cannot follow, where and why."""
    moves: Counter[str]
    histories: int


def strays(export: list[Json]) -> list[str]:
    return replay(export).strays


def replay(export: list[Json]) -> Replay:
    """`export` is the lines of /v1/export. Histories that are alike go through Spin once."""
    alike: defaultdict[tuple[Step, ...], list[list[Json]]] = defaultdict(list)
    for history in _histories(export):
        alike[tuple(step for step, _ in history)].append([event for _, event in history])
    distinct = list(alike.items())
    found = []
    for number, at, why in _judge(list(alike)):
        steps, sources = distinct[number]
        for event in (events[at] for events in sources):
            found.append(
                f"{event['kind']} ({event['subject']}, event {event['seq']}) is {steps[at].move}, and {why}"
            )
    moves = Counter(step.move for steps, sources in distinct for step in steps * len(sources))
    del moves["TARGET"]
    return Replay(found, moves, sum(map(len, alike.values())))


def _judge(histories: list[tuple[Step, ...]]) -> Iterator[tuple[int, int, str]]:
    steps = [step for history in histories for step in (Step("NEXT_HISTORY"), *history)]
    steps.append(Step("NO_MORE"))
    numbers = spin.numbers("replay.pml")
    given = bytes(32 + (numbers[each] if isinstance(each, str) else each) for step in steps for each in step)
    with TemporaryDirectory() as directory:
        said = spin.spin("replay.pml", "-T", attempts=_MOST, sends=_MOST, cwd=Path(directory), given=given)
    if f"replayed {len(histories)}\n" not in said or "Error" in said:
        raise RuntimeError(f"Spin did not replay every history:\n{said[-2000:]}")
    for line in said.splitlines():
        if line.startswith("stray "):
            _, history, step, why = line.split(" ", 3)
            yield int(history) - 1, int(step) - 1, why


def _histories(export: list[Json]) -> Iterator[list[tuple[Step, Json]]]:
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
        is_replay_safe = bool(promises.get("replay_window_seconds"))
        target = Step(
            "TARGET", is_replay_safe, promises.get("rejects_late_requests", False), self._is_gateways
        )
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
                return Step(
                    "GATEWAY_RESULT" if actor == "(requal)" else "RESULT", by, send, data["outcome"].upper()
                )
            case "orphaned":
                return Step("OVERDUE" if self._is_gateways else "ORPHAN", about=send)
            case "looked_up":
                receipt = "SUCCEEDED" if data["operation_state"] == "succeeded" else "FAILED"
                word = (
                    receipt if data["finding"] == "applied" else _FINDINGS.get(data["finding"], "NOT_FOUND")
                )
                return Step(_LOOKERS.get(actor, "LOOKUP"), about=send, word=word)
            case "resolved":
                return Step("RESOLVE", about=send, word=data["outcome"].upper())
        return Step("NO_SUCH_MOVE")  # such as the doubt after a restore

"""The evidence, arranged for the questions that the invariants ask."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from chaos.checker.calls import Call, calls_of
from chaos.checker.evidence import Evidence
from chaos.checker.ledger import Event, Ledger

# The calls by which an attempt keeps or uses its right to work.
_WORKING = ("attempts/heartbeat", "attempts/operations", "operations/begin")


class Case:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.ledger = Ledger(evidence.export)
        self.calls = [
            call
            for exchange in evidence.exchanges
            if exchange.answered < evidence.exported
            for call in calls_of(exchange)
        ]
        self._granted: defaultdict[str, list[Call]] = defaultdict(list)
        for call in self.calls:
            if call.ok:
                self._granted[call.route].append(call)
        self.claims = {call.answer["attempt"]["id"]: call for call in reversed(self.granted("claim"))}
        """By attempt, the first answer that assigned it."""
        self._fed = {call.answer["hash"]: call.answered for call in reversed(self.granted("feed"))}
        self.asked = {
            call.answer["id"]: next(t for t in call.request["tasks"] if t["title"] == call.answer["title"])
            for call in self.granted("create", "child")
        }
        """By task, what its creator asked for; unless that was answered after the export was asked for."""
        self.grants = {call.answer["id"]: call.request for call in self.granted("grants/write")}
        """Likewise, by grant."""
        self.arrivals = [arrival for arrival in evidence.arrivals if arrival.at < evidence.exported]
        self.sends: defaultdict[str, list[Event]] = defaultdict(list)
        """By idempotency key, those that were begun."""
        for event in self.ledger.of_kind("operation.begun"):
            self.sends[event.data["idempotency_key"]].append(event)

    def granted(self, *routes: str) -> list[Call]:
        """The calls that were answered with a success, in the order of their answers for each route."""
        return [call for route in routes for call in self._granted[route]]

    def work(self) -> Iterator[tuple[Call, str, int]]:
        """Each granted call that needs a live attempt, with that attempt's task and number."""
        for call in self.granted(*_WORKING):
            if claim := self.claims.get(attempt_of(call)):
                yield call, claim.answer["task"]["id"], claim.answer["attempt"]["number"]

    def committed_by(self, event: Event) -> float:
        """A time at which it had certainly committed, since a client had been shown it."""
        shown = self._fed.get(event.hash, inf)
        claim = self.claims.get(event.data["attempt_id"]) if event.kind == "task.released" else None
        return min(shown, claim.answered) if claim else shown


def attempt_of(call: Call) -> str:
    return call.id if call.route.startswith("attempts/") else str(call.request.get("attempt_id", ""))

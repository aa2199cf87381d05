"""A task's own chain: each return to the inbox had its cause, and was within what a person had allowed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from requal.audit.authorities.events import Event
from requal.rules.ledger import SERVICE

_TERMS = ("queue", "on_stale", "max_attempts", "max_rework", "max_yields", "max_reruns")
_UNSETTLED = ("in_flight", "received", "unknown")
_RETURNS = (
    "task.retried",
    "task.yielded",
    "task.rejected",
    "task.rerun",
    "task.resumed",
    "task.recovered",
    "task.released",
)


class Recovery(NamedTuple):
    event: Event
    queue: str
    number: int
    """Among the task's recoveries under that grant."""


@dataclass(slots=True)
class Task:
    creation: Event
    terms: dict[str, Any] = field(default_factory=dict)
    access_id: str = ""
    state: str = "inbox"
    is_stopped: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    unsettled: frozenset[str] = frozenset()
    # Of its latest attempt.
    report: Event | None = None
    rejection_id: str | None = None
    troubles: tuple[str, ...] = ()
    # For the checks that need other chains.
    releases: list[Event] = field(default_factory=list)
    recoveries: list[Recovery] = field(default_factory=list)
    verdicts: list[Event] = field(default_factory=list)  # those that a judging task gave on it
    delegations: list[dict[str, Any]] = field(default_factory=list)  # each that it has had
    queues: tuple[str, ...] = ()  # likewise

    def follow(self, event: Event) -> Iterator[str]:
        """Yields what is wrong with the event."""
        if self.is_stopped and event.kind in _RETURNS:
            yield "The task had been stopped."
        yield from self._flaws(event)
        self._note(event)

    def _flaws(self, event: Event) -> Iterator[str]:
        data = event.data
        match event.kind:
            case "task.created" | "task.edited" | "task.limits_raised":
                yield from self._new_terms(event)
            case "task.released" if data["access_id"] != self.access_id:
                yield "It names another access than the one behind the task."
            case "task.retried":
                if self.state not in ("failed", "interrupted") or not self._is_latest("attempt_id", data):
                    yield "It follows no failure of the attempt that it names."
                yield from self._spend("max_attempts", besides=1)
            case "task.yielded":
                if self.state != "active" or not self._is_latest("attempt_id", data):
                    yield "The attempt that it names was not running."
                if not data.get("over_budget"):  # the budget's owner says when that goes on
                    yield from self._spend("max_yields")
            case "task.accepted" | "task.rejected":
                yield from self._review(event)
            case "task.rerun":
                yield from self._rerun(data)
            case "task.resumed":
                if event.actor == SERVICE:
                    yield "No person raised the limit at which it had ended."
                if not (
                    {"children_refused", "failure"} <= {*self.troubles}
                    and self._is_latest("attempt_id", data)
                ):
                    yield "The attempt that it names did not fail at a limit."
            case "task.recovered" if event.actor == SERVICE:
                yield from self._automatic_recovery(data)

    def _new_terms(self, event: Event) -> Iterator[str]:
        data = event.data
        if event.actor == SERVICE:
            yield "No person set these terms."
        self.terms |= {name: data[name] for name in _TERMS if name in data}
        self.queues += (data["queue"],) if "queue" in data else ()
        if data.get("delegation"):
            self.delegations.append(data["delegation"])
        if "review_id" in data and (
            data["review_id"] != self.rejection_id or self.counts["max_rework"] > self.terms["max_rework"]
        ):
            yield "No rejection within the task's max_rework sends it back."

    def _review(self, event: Event) -> Iterator[str]:
        if self.report is None or self.report.data["report_id"] != event.data["report_id"]:
            yield "It reviews another report than the task's latest."
        elif event.actor in (SERVICE, self.report.actor):
            yield "Nobody but the report's maker reviewed it."
        if event.kind == "task.rejected":
            excess = list(self._spend("max_rework"))
            yield from excess if event.data["state"] == "inbox" else ()

    def _rerun(self, data: dict[str, Any]) -> Iterator[str]:
        if self.terms.get("on_stale") != "rerun":
            yield "Nobody asked for the task to be rerun when stale."
        if "stale" not in self.troubles or not self._is_latest("release_id", data):
            yield "The release that it names was not stale."
        if data["access_id"] != self.access_id:
            yield "It names another access than the one behind the task."
        if self.unsettled:
            yield "It passes an unsettled operation."
        yield from self._spend("max_reruns")

    def _automatic_recovery(self, data: dict[str, Any]) -> Iterator[str]:
        if data.get("automatic") not in self.troubles:
            yield "The trouble that it names did not strike the latest attempt."
        if data["access_id"] != self.access_id:
            yield "It names another access than the one behind the task."
        if self.unsettled:
            yield "It passes an unsettled operation."

    def _spend(self, limit: str, besides: int = 0) -> Iterator[str]:
        self.counts[limit] += 1
        if self.counts[limit] + besides > self.terms.get(limit, 0):
            yield f"It goes beyond the task's {limit}."

    def _is_latest(self, key: str, data: dict[str, Any]) -> bool:
        return bool(self.releases) and self.releases[-1].data[key] == data[key]

    def _note(self, event: Event) -> None:
        data = event.data
        self.state = data.get("state", self.state)
        match event.kind:
            case "task.created":
                self.access_id = data["access_id"]
            case "task.released":
                self.releases.append(event)
                self.report, self.rejection_id, self.troubles = None, None, ()
            case "task.reported":
                self.report = event
                self.troubles += ("failure",) if data["outcome"] == "failed" else ()
            case "attempt.ended":
                self.troubles += ("lost" if data["ending"] == "restored" else data["ending"],)
            case "attempt.stalled" | "task.stale" | "task.children_refused":
                self.troubles += (event.kind.partition(".")[2],)
            case "task.rejected":
                self.rejection_id = data["review_id"]
            case "task.recovered":
                self.access_id = data["access_id"]
                self.counts[data["grant_id"]] += 1
                self.recoveries.append(Recovery(event, self.terms["queue"], self.counts[data["grant_id"]]))
            case "task.stopping" | "task.ancestor_stopped":
                self.is_stopped = True
        if "judge" in data:
            self.verdicts.append(event)
        if "operation_state" in data:
            one = {data["operation_id"]}
            self.unsettled = (
                self.unsettled | one if data["operation_state"] in _UNSETTLED else self.unsettled - one
            )

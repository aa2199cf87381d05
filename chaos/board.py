"""What the people in a run know: the feed, folded into the present state. It may lag, as theirs would."""

import time
from dataclasses import dataclass, field

from requal.contract.events import Event


@dataclass
class TaskCard:
    id: str
    workload: str = ""
    upstreams: list[str] = field(default_factory=list)
    state: str = "inbox"
    since: float = field(default_factory=time.monotonic)
    attempt: int = 0
    report_id: str = ""
    waives_review: bool = False
    is_stale: bool = False
    is_withdrawn: bool = False
    judges: str | None = None
    has_children: bool = False

    @property
    def seconds(self) -> float:
        """In its present state."""
        return time.monotonic() - self.since


@dataclass
class OperationCard:
    id: str
    task: TaskCard
    digest: str
    target: str
    state: str = ""
    since: float = 0
    is_escalated: bool = False

    @property
    def unknown_seconds(self) -> float:
        return time.monotonic() - self.since if self.state == "unknown" else 0


class Board:
    def __init__(self) -> None:
        self.tasks: dict[str, TaskCard] = {}
        self.operations: dict[str, OperationCard] = {}

    def in_state(self, *states: str) -> list[TaskCard]:
        return [task for task in self.tasks.values() if task.state in states]

    def note(self, event: Event) -> None:
        noun, _, id_ = event.subject.partition("/")
        if noun == "task":
            task = self.tasks.setdefault(id_, TaskCard(id_))
            _update(task, event)
            if event.kind == "task.created" and (parent := event.data.get("parent")):
                self.tasks.setdefault(parent, TaskCard(parent)).has_children = True
            if event.kind.startswith("operation."):
                self._note_operation(task, event)

    def _note_operation(self, task: TaskCard, event: Event) -> None:
        id_, state = event.data["operation_id"], event.data["operation_state"]
        if id_ not in self.operations:
            self.operations[id_] = OperationCard(id_, task, event.data["digest"], _payload(event)["target"])
        if state != (operation := self.operations[id_]).state:
            operation.state, operation.since, operation.is_escalated = state, time.monotonic(), False
        operation.is_escalated |= event.kind == "operation.escalated"


def _payload(event: Event) -> dict[str, str]:
    assert event.payload is not None  # only a large one is left out
    return event.payload


def _update(task: TaskCard, event: Event) -> None:
    data = event.data
    if data["state"] != task.state:
        task.state, task.since = data["state"], time.monotonic()
        task.is_withdrawn = event.kind == "task.withdrawn"
    task.upstreams += [wanted["task"] for wanted in data.get("prerequisites", [])]
    match event.kind:
        case "task.created":
            task.waives_review = data["review"] == "waived"
            task.workload, task.judges = _payload(event)["title"].partition("-")[0], data["judges"]
        case "task.released":
            task.attempt, task.is_stale = data["attempt"], False
        case "task.reported":
            task.report_id = data["report_id"]
        case "task.stale":
            task.is_stale = True

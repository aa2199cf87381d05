"""What the people in a run know: the feed, folded into the present state. It may lag, as theirs would."""

import time
from dataclasses import dataclass, field

from requal.contract.events import Event


@dataclass
class TaskCard:
    id: str
    upstreams: list[str] = field(default_factory=list)
    state: str = "inbox"
    since: float = field(default_factory=time.monotonic)
    attempt: int = 0
    report_id: str = ""
    waives_review: bool = False
    is_stale: bool = False
    is_withdrawn: bool = False


@dataclass
class OperationCard:
    id: str
    task: TaskCard
    digest: str
    state: str = ""
    is_escalated: bool = False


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
            if event.kind.startswith("operation."):
                self._note_operation(task, event)

    def _note_operation(self, task: TaskCard, event: Event) -> None:
        id_, state = event.data["operation_id"], event.data["operation_state"]
        operation = self.operations.setdefault(id_, OperationCard(id_, task, event.data.get("digest", "")))
        was_escalated = operation.is_escalated and state == operation.state
        operation.state, operation.is_escalated = state, was_escalated or event.kind == "operation.escalated"


def _update(task: TaskCard, event: Event) -> None:
    data = event.data
    if data["state"] != task.state:
        task.state, task.since = data["state"], time.monotonic()
        task.is_withdrawn = event.kind == "task.withdrawn"
    task.upstreams += [wanted["task"] for wanted in data.get("prerequisites", [])]
    match event.kind:
        case "task.created":
            task.waives_review = data["review"] == "waived"
        case "task.released":
            task.attempt, task.is_stale = data["attempt"], False
        case "task.reported":
            task.report_id = data["report_id"]
        case "task.stale":
            task.is_stale = True

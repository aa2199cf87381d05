"""After a stop a task only winds down: by the ledger's order, and by what clients were told."""

from collections.abc import Iterator

from chaos.checker.case import Case

_GOING_ON = (
    "task.released",
    "task.reported",
    "task.yielded",
    "task.retried",
    "task.recovered",
    "task.accepted",
    "task.waived",
    "operation.proposed",
    "operation.approved",
    "operation.begun",
)


def latecomers(case: Case) -> Iterator[str]:
    for stop in case.ledger.of_kind("task.stopping"):
        for event in case.ledger.after(stop):
            if event.kind in _GOING_ON or event.data.get("state", "stopped") not in ("stopping", "stopped"):
                yield f"{event} came after the stop"
    stopped_at = {call.id: call.answered for call in reversed(case.granted("tasks/stop"))}
    for call, task, _ in case.work():
        if call.sent > stopped_at.get(task, float("inf")) and call.answer.get("directive") != "stop":
            yield f"{call.route} let {task} go on, after its stop had been acknowledged"

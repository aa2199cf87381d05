"""What the agent is told: the task, and all that came before this attempt."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from requal.adapters.coding import gateway
from requal.adapters.coding.calls import Key
from requal.contract import limits
from requal.contract.attempts import Assignment
from requal.contract.operations import Operation
from requal.worker import branches

_RULES = """\
Requal supervises this task. Commands and tools that change things elsewhere, such as `git push`, may need a
person's approval, and each runs at most once. Give such a command a call of its own, in the foreground and
with no pipe, so that its exit code is the call's. If Requal blocks a call, do as its message says, and do
not work around it."""

_ADVICE = {
    "approved": "Approved, and not yet run. The approval covers exactly this call",
    "not_applied": "It had no effect, and may be tried again",
    "succeeded": "Done. Do not repeat it",
    "failed": "It ran and failed",
    "denied": "Denied. Do not do it",
}


def compose(assignment: Assignment, operations: list[Operation], targets: Collection[str] = ()) -> str:
    task, history = assignment.task, assignment.history
    calls = [each for each in operations if is_agents_call(each, targets)][-limits.HISTORY_ITEMS :]
    upstream = (f"{u.task} ({u.outcome}): {u.summary or ''} {_output(u.output)}" for u in assignment.upstream)
    unfinished = (
        f"{c.id} ({c.state}): {c.error.message if c.error else c.title}"
        for c in assignment.children
        if c.state != "done"
    )
    errors = (f"Attempt {e.number}: {e.error.message if e.error else e.ending}" for e in history.errors)
    parts = [
        f"# {task.title}",
        _text(task.input),
        _section("Results of the tasks before this one", upstream),
        _section("Child tasks that ended badly", unfinished),
        _section("Earlier attempts", errors),
        _section("Why it was recovered", filter(None, [history.recovery_reason])),
        _section("Reviews", (f"{r.decision}: {r.comment}" for r in history.reviews if r.comment)),
        _section("Answers", (f"{q.text} {q.answer}" for q in history.answers)),
        _section("Gated calls of earlier attempts", map(_call, calls)),
        _section("Checkpoint", filter(None, [_text(history.checkpoint)])),
        _RULES,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def is_agents_call(operation: Operation, targets: Collection[str]) -> bool:
    """It came by the hook, or by one of the gateway targets that the agent was given."""
    return bool(Key.parse(operation.key)) or operation.target in targets


def _call(operation: Operation) -> str:
    result = f", with the result {_text(operation.result)}" if operation.result else ""
    advice = _ADVICE.get(operation.state, operation.state)
    reasons = filter(None, [operation.decision_reason, operation.resolution_reason])
    said = "".join(f"\n  The reason given: {reason}" for reason in reasons)
    where = "" if Key.parse(operation.key) else f" of {gateway.server_name(operation.target)}"
    return f"{advice}: {operation.action}{where} {_text(operation.arguments)}{result}{said}"


def _section(title: str, items: Iterable[str]) -> str:
    lines = [f"- {item.strip()}" for item in items]
    return "\n".join([f"## {title}", *lines]) if lines else ""


def _output(value: Any) -> str:
    """A worktree holds its prerequisites' changes already, and their diffs would crowd out the task."""
    return _text({k: v for k, v in value.items() if k != "diff"} if branches.is_output(value) else value)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)

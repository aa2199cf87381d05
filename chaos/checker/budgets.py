"""Once Requal has acknowledged the usage that spends a budget, nothing under it is dispatched or begun."""

from collections import defaultdict
from collections.abc import Iterator

from chaos.checker.case import Case

_DAY_SECONDS = 86_400


def overruns(case: Case) -> Iterator[str]:
    """Doubt goes Requal's way: usage counts from its answer, and a budget from when it was asked for."""
    budgets, usage = _budgets(case), _usage(case)
    for event in (*case.ledger.of_kind("task.released"), *case.ledger.of_kind("operation.begun")):
        for holder in budgets.keys() & _holders(case, event.id):
            since = event.at - event.at % _DAY_SECONDS if holder.startswith("queue/") else 0
            used = sum(
                tokens for sent, answered, tokens in usage[holder] if since < sent < answered < event.at
            )
            known = (tokens for at, tokens in budgets[holder] if at < case.committed_by(event))
            if used >= (most := max(known)):
                yield f"{event} came when {holder} had used {used} of its {most} tokens"


def _holders(case: Case, task: str) -> list[str]:
    """All that may have a budget over the task."""
    return [f"queue/{case.ledger.queue(task)}", *(f"task/{id_}" for id_ in case.ledger.lineage(task))]


def _budgets(case: Case) -> dict[str, list[tuple[float, int]]]:
    found = defaultdict[str, list[tuple[float, int]]](list)
    for kind in ("task.created", "task.budget_set", "queue.configured"):
        for event in case.ledger.of_kind(kind):
            if budget := event.data.get("budget"):
                holder = f"queue/{event.data['queue']}" if kind == "queue.configured" else event.subject
                found[holder].append((event.at, budget["tokens"]))
    return found


def _usage(case: Case) -> defaultdict[str, list[tuple[float, float, int]]]:
    """What each heartbeat added, with when it was sent and answered."""
    found = defaultdict[str, list[tuple[float, float, int]]](list)
    stated = defaultdict[str, int](int)
    for call, task, _ in case.work():
        if (total := (call.request.get("usage") or {}).get("input_tokens", 0)) > stated[call.id]:
            for holder in _holders(case, task):
                found[holder].append((call.sent, call.answered, total - stated[call.id]))
            stated[call.id] = total
    return found

"""Once the faults have ended, no task is stuck without somebody having been told."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

from chaos.checker.case import Case
from chaos.checker.ledger import Event, Ledger

Fate = Literal["done", "stopped", "incident", "behind", "stuck"]
"""`behind` waits for a task with an open incident, directly or through others that wait."""

_INCIDENT_BY_STATE = {"failed": "failure", "interrupted": "lost", "stopping": "overdue_stop"}


def stragglers(case: Case) -> Iterator[str]:
    if case.evidence.is_final:
        for task, fate in fates(case.ledger).items():
            if fate == "stuck":
                chain = case.ledger.chain(f"task/{task}")
                state, history = chain[-1].data["state"], ", ".join(event.kind for event in chain)
                yield f"{task} is still {state}, and no incident says so. Its events: {history}"


def fates(ledger: Ledger) -> dict[str, Fate]:
    chains, raised = ledger.chains("task"), _last_raised(ledger)
    children = defaultdict[str, list[str]](list)
    for created in ledger.of_kind("task.created"):
        children[created.data.get("parent", "")].append(created.id)

    @cache
    def fate(task: str) -> Fate:
        chain = chains[task]
        match state := chain[-1].data["state"]:
            case "done":
                return "done"
            case "stopped":
                return "stopped"
        if any(raised[task, kind] >= since for kind, since in _troubles(chain)):
            return "incident"
        if state == "inbox" and is_out_of_budget(task):
            return "incident"
        # One that has failed on a report that no longer holds waits to run again.
        is_waiting = state == "inbox" or (state == "failed" and _stale_since(chain))
        upstreams = [wanted["task"] for event in chain for wanted in event.data.get("prerequisites", [])]
        awaited = [*(upstreams if is_waiting else []), *(children[task] if state != "active" else [])]
        return "behind" if any(map(holds_up, awaited)) else "stuck"

    def is_out_of_budget(task: str) -> bool:
        """One incident speaks for all that a budget covers, until the budget is raised."""
        queue, root = ledger.queue(task), ledger.lineage(task)[-1]
        if raises := [
            e for e in ledger.of_kind("queue.configured") if e.says(queue=queue) and e.data["budget"]
        ]:
            covered = [other for other in chains if ledger.queue(other) == queue]
        else:
            raises = ledger.find(f"task/{root}", "task.budget_set")
            covered = [other for other in chains if ledger.lineage(other)[-1] == root]
        since = max((event.at for event in raises), default=0)
        return any(raised[other, "budget_spent"] > since for other in covered)

    def holds_up(task: str) -> bool:
        is_stale = (since := _stale_since(chains[task])) and raised[task, "stale_result"] >= since
        return bool(is_stale) or fate(task) in ("incident", "behind")

    return {task: fate(task) for task in chains}


def _last_raised(ledger: Ledger) -> defaultdict[tuple[str, str], float]:
    """When an incident that is still open last named each task, by the incident's kind."""
    raised = defaultdict[tuple[str, str], float](float)
    for chain in ledger.chains("incident").values():
        for event in chain if chain[-1].kind != "incident.closed" else []:
            for task in event.data.get("tasks", []):
                raised[task, event.data["kind"]] = max(raised[task, event.data["kind"]], event.at)
    return raised


def _troubles(chain: list[Event]) -> Iterator[tuple[str, float]]:
    """The kinds of incident that would explain the task, and since when: an old one explains nothing."""
    state = chain[-1].data["state"]
    if kind := _INCIDENT_BY_STATE.get(state):
        left_other = max(event.seq for event in chain if not event.says(state=state))
        yield kind, next(event.at for event in chain if event.seq > left_other)
    if state == "failed":
        yield from (("delegation_limit", e.at) for e in chain if e.kind == "task.children_refused")
        if since := _stale_since(chain):
            yield "stale_result", since
    if state in ("inbox", "review"):
        yield from (("unknown_operation", event.at) for event in _escalations(chain))


def _escalations(chain: list[Event]) -> Iterable[Event]:
    """Those whose operation is as it was. A late result or a lookup may have left it unknown."""
    standing: dict[str, Event] = {}
    for event in (event for event in chain if event.kind.startswith("operation.")):
        operation, state = event.data["operation_id"], event.data["operation_state"]
        if event.kind == "operation.escalated":
            standing[operation] = event
        elif operation in standing and not standing[operation].says(operation_state=state):
            del standing[operation]
    return standing.values()


def _stale_since(chain: list[Event]) -> float | None:
    marks = [event for event in chain if event.kind == "task.stale" or event.says(state="inbox")]
    return marks[-1].at if marks and marks[-1].kind == "task.stale" else None

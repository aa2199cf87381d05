"""A child is created once, within its ancestors' delegations, and does not outlive their stops."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf

from chaos.checker.case import Case
from chaos.checker.ledger import Event


def strays(case: Case) -> Iterator[str]:
    children = [event for event in case.ledger.of_kind("task.created") if "parent" in event.data]
    for title, count in Counter(child.payload["title"] for child in children).items():
        if count > 1:
            yield f"the child {title} was created {count} times"
    below: defaultdict[str, list[Event]] = defaultdict(list)
    for child in children:
        for ancestor in case.ledger.lineage(child.id)[1:]:
            below[ancestor].append(child)
    for task, descendants in below.items():
        delegation = case.asked.get(task, {}).get("delegation")
        if delegation and len(descendants) > delegation["max_tasks"]:
            yield f"{task} may have {delegation['max_tasks']} tasks below it, and has {len(descendants)}"
        for stop in case.ledger.find(f"task/{task}", "task.stopping")[:1]:
            yield from filter(None, (_escape(case, stop, child) for child in descendants))


def _escape(case: Case, stop: Event, child: Event) -> str | None:
    """The export is one snapshot, and a stop reaches the whole tree in one transaction."""
    if child.at > case.committed_by(stop):
        return f"{child.id} was created after {stop}"
    chain = case.ledger.chain(child.subject)
    if not any(event.kind in ("task.stopping", "task.ancestor_stopped") for event in chain):
        return f"{stop} did not reach {child.id}"
    ended = min(map(case.committed_by, case.ledger.find(stop.subject, "task.stopped")), default=inf)
    left = next((event.at for event in chain if event.kind in ("task.stopped", "task.ancestor_stopped")), inf)
    return f"{stop.id} read stopped before {child.id} did" if ended < left else None

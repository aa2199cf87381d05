"""Every recovery spends one use of a grant that was in force, and stays within what was asked for."""

from collections import defaultdict
from collections.abc import Iterator

from chaos.checker.case import Case
from chaos.checker.evidence import Json
from chaos.checker.ledger import Event, Ledger


def excesses(case: Case) -> Iterator[str]:
    asked = {call.answer["id"]: call.request for call in case.granted("grants/write")}
    spent: defaultdict[str, list[Event]] = defaultdict(list)
    for recovery in case.ledger.of_kind("task.recovered"):
        spent[recovery.data["grant_id"]].append(recovery)
    for grant_id, recoveries in spent.items():
        # The request is missing only if it was answered after the export was asked for.
        if terms := asked.get(grant_id):
            if len(recoveries) > terms["max_uses"]:
                yield f"{grant_id} allows {terms['max_uses']} uses, and had {len(recoveries)}"
            yield from filter(None, (_fault(case.ledger, terms, recovery) for recovery in recoveries))
    yield from _ungranted_releases(case.ledger)


def _fault(ledger: Ledger, terms: Json, recovery: Event) -> str | None:
    task, grant_id = recovery.subject.removeprefix("task/"), recovery.data["grant_id"]
    if task not in terms["tasks"] or recovery.data["action"] not in terms["actions"]:
        return f"{recovery} is beyond the scope of {grant_id}"
    use = ledger.event(f"grant/{grant_id}", recovery.data["grant_seq"])
    if use is None or use.hash != recovery.data["grant_hash"] or not use.says(task_id=task):
        return f"{recovery} spent no use of {grant_id}"
    earlier = {event.kind for event in ledger.before(use)}
    if "grant.approved" not in earlier or earlier & {"grant.revoked", "grant.expired", "grant.denied"}:
        return f"{recovery} spent {grant_id} while it was not in force"
    return None


def _ungranted_releases(ledger: Ledger) -> Iterator[str]:
    """One recovery allows one dispatch, unless the grant's revocation withdraws it first."""
    for chain in ledger.chains("task").values():
        unspent = None
        for event in chain:
            is_granted = event.kind == "task.released" and event.data["authority"]["kind"] == "grant"
            if is_granted and event.data["authority"]["id"] != unspent:
                yield f"{event} rests on a grant that had not just recovered the task"
            if event.kind in ("task.recovered", "task.released", "task.withdrawn"):
                unspent = event.data["grant_id"] if event.kind == "task.recovered" else None

"""Every recovery spends one use of a grant that was in force, and stays within what was asked for."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from chaos.checker.case import Case
from chaos.checker.evidence import Json
from chaos.checker.ledger import Event, Ledger


def excesses(case: Case) -> Iterator[str]:
    spent: defaultdict[str, list[Event]] = defaultdict(list)
    for recovery in case.ledger.of_kind("task.recovered"):
        spent[recovery.data["grant_id"]].append(recovery)
    for grant_id, recoveries in spent.items():
        if terms := case.grants.get(grant_id):
            if len(recoveries) > terms["max_uses"]:
                yield f"{grant_id} allows {terms['max_uses']} uses, and had {len(recoveries)}"
            yield from filter(None, (_fault(case.ledger, terms, recovery) for recovery in recoveries))


def _fault(ledger: Ledger, terms: Json, recovery: Event) -> str | None:
    task, grant_id = recovery.id, recovery.data["grant_id"]
    is_covered = (
        ledger.queue(task) in terms["scope"]["queues"] if "scope" in terms else task in terms["tasks"]
    )
    if not is_covered or recovery.data["action"] not in terms["actions"]:
        return f"{recovery} is beyond the scope of {grant_id}"
    use = ledger.event(f"grant/{grant_id}", recovery.data["grant_seq"])
    if use is None or use.hash != recovery.data["grant_hash"] or not use.says(task_id=task):
        return f"{recovery} spent no use of {grant_id}"
    earlier = {event.kind for event in ledger.before(use)}
    if "grant.approved" not in earlier or earlier & {"grant.revoked", "grant.expired", "grant.denied"}:
        return f"{recovery} spent {grant_id} while it was not in force"
    approved = ledger.find(use.subject, "grant.approved")[0]
    if use.at > approved.at + terms.get("ttl_seconds", inf):
        return f"{recovery} spent {grant_id} after its time"
    return None

"""How often a run put each invariant to the test, so that a pass with nothing to judge shows."""

from collections import Counter

from chaos.checker import authority, gateway, queues, terms
from chaos.checker.acknowledged import promised
from chaos.checker.case import Case
from chaos.checker.convergence import fates


def counts(case: Case) -> dict[str, dict[str, int]]:
    """By invariant, and then by what was counted."""
    ledger, events = case.ledger, case.ledger.of_kind

    def count(kind: str, **facts: object) -> int:
        return sum(event.says(**facts) for event in events(kind))

    refused = Counter(call.answer.get("code") for call in case.calls if not call.ok)
    doubted = [event for kind in ("operation.result", "operation.orphaned") for event in events(kind)]
    unknown = {event.data["operation_id"] for event in doubted if event.says(operation_state="unknown")}
    by_gateway = {
        event.data["operation_id"] for event in events("operation.begun") if event.says(gateway=True)
    }
    paid, receipts = gateway.payments(case), gateway.receipts(case)
    full = Counter(load.limit for load in queues.loads(case) if load.reached == load.most)
    children = {event.id for event in events("task.created") if "parent" in event.data}
    ends = Counter(fates(ledger).values()) if case.evidence.is_final else Counter()
    return {
        "acknowledged": {"writes": sum(call.ok and promised(call) is not None for call in case.calls)},
        "attempts": {"lost leases": count("attempt.ended", ending="lost")},
        "wakes": {"wakes": len(case.evidence.wakes)},
        "bindings": {
            "bindings": sum(len(event.data["bindings"]) for event in events("task.released")),
            "outdated": count("task.stale"),
        },
        "effects": {
            "effects": sum(one.applied and not one.by_gateway for one in case.arrivals),
            "unknown": len(unknown - by_gateway),
        },
        "gateway": {
            "effects": len(paid),
            "unknown": len(unknown & by_gateway),
            "repeats": len(receipts) - len(set(receipts)),
        },
        "approvals": {
            "by one": sum(terms.SMALL < one.amount <= terms.LARGE for one in paid),
            "by two": sum(one.amount > terms.LARGE for one in paid),
        },
        "limits": {
            "over sum": sum(one.amount <= terms.SMALL and bool(one.approvers) for one in paid),
            "over count": count("operation.proposed", operation_state="denied")
            + refused["over_policy_limit"],
        },
        "queues": {f"at {limit}": full[limit] for limit in ("capacity", "rate", "concurrency")},
        "children": {
            "children": len(children),
            "stopped": sum("ancestor" in event.data for event in events("task.stopping")),
        },
        "grants": {"recoveries": count("task.recovered"), "refused": refused["grant_not_effective"]},
        "authority": {
            "recoveries": len(authority.automatic_recoveries(ledger)),
            "reruns": count("task.rerun"),
            "verdicts": len(authority.verdicts(ledger)),
        },
        "budgets": {"attempts ended": count("task.yielded", over_budget=True)},
        "stops": {"stops": count("task.stopping"), "refusals": refused["task_stopping"]},
        "convergence": {
            "finished": ends["done"] + ends["stopped"],
            "waiting": ends["incident"] + ends["behind"],
        },
        "composure": {"requests": len(case.evidence.exchanges)},
    }

"""Nothing acknowledged is lost: each success has its event, once, in an unbroken chain."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from chaos.checker.calls import Call
from chaos.checker.case import Case
from chaos.checker.evidence import Json


class Due(NamedTuple):
    """An event that a call's success has promised."""

    subject: str
    kind: str
    facts: Json = {}
    may_recur: bool = False


def losses(case: Case) -> Iterator[str]:
    yield from case.ledger.breaks()
    yield from _unrecorded(case)
    yield from _altered_outputs(case)
    yield from _forgotten_checkpoints(case)
    yield from _feed_errors(case)


def promised(call: Call) -> Due | None:
    answer, request = call.answer, call.request
    match call.route.split("/"):
        case ["create" | "child"]:
            return Due(f"task/{answer['id']}", "task.created")
        case ["claim"]:
            facts = {"attempt_id": answer["attempt"]["id"], "bindings": answer["release"]["bindings"]}
            return Due(f"task/{answer['task']['id']}", "task.released", facts)
        case ["attempts", "report"]:
            facts = {"attempt_id": call.id, "report_id": answer["id"], "outcome": answer["outcome"]}
            return Due(f"task/{answer['task_id']}", "task.reported", facts)
        case ["attempts", "yield"]:
            return Due(f"task/{answer['id']}", "task.yielded", {"attempt_id": call.id})
        case ["tasks", "stop"] | ["attempts", "stopped"] if answer["state"] in ("stopping", "stopped"):
            return Due(f"task/{answer['id']}", f"task.{answer['state']}", may_recur=True)
        case ["tasks", "reviews"]:
            facts = {"review_id": answer["id"], "report_id": request["report_id"]}
            return Due(f"task/{call.id}", f"task.{request['decision']}ed", facts)
        case ["tasks", "recover"]:
            return Due(f"task/{call.id}", "task.recovered", {"grant_id": request["grant_id"]})
        case ["tasks", "budget"]:
            return Due(f"task/{call.id}", "task.budget_set", may_recur=True)
        case ["operations", "send"] if answer["state"] == "succeeded":
            return _of_operation(call, "begun", {"send": answer["send"], "gateway": True})
        case ["grants", "write"]:
            return Due(f"grant/{answer['id']}", "grant.requested")
        case ["grants", "approve" | "revoke" as verb]:
            return Due(f"grant/{call.id}", f"grant.{verb}d")
        case ["attempts", "operations"]:
            return _of_operation(call, "proposed", {"digest": answer["digest"]}, may_recur=True)
        case ["operations", "approve" | "resolve" as verb]:
            return _of_operation(call, f"{verb}d", {}, may_recur=True)
        case ["operations", "begin"]:
            return _of_operation(call, "begun", {"send": answer["send"], "attempt_id": request["attempt_id"]})
        case ["operations", "result"]:
            return _of_operation(call, "result", {"send": request["send"], "outcome": request["outcome"]})
    return None


def _of_operation(call: Call, verb: str, facts: Json, *, may_recur: bool = False) -> Due:
    facts = {"operation_id": call.answer["id"], **facts}
    return Due(f"task/{call.answer['task_id']}", f"operation.{verb}", facts, may_recur)


def _unrecorded(case: Case) -> Iterator[str]:
    for call in case.calls:
        if call.ok and (due := promised(call)):
            # A report that leaves an operation unsettled counts as a yield.
            kinds = [due.kind, "task.yielded"] if due.kind == "task.reported" else [due.kind]
            count = sum(len(case.ledger.find(due.subject, kind, **due.facts)) for kind in kinds)
            if count == 0 or (count > 1 and not due.may_recur):
                yield f"{call.route} succeeded, and {due.subject} has {count} of {due.kind} {due.facts}"


def _altered_outputs(case: Case) -> Iterator[str]:
    stored = {event.data["report_id"]: event.payload for event in case.ledger.of_kind("task.reported")}
    told = [(call.answer["id"], call.request.get("output")) for call in case.granted("attempts/report")]
    for claim in case.claims.values():
        told += [(upstream["report_id"], upstream["output"]) for upstream in claim.answer["upstream"]]
    for report_id, output in told:
        if report_id in stored and stored[report_id].get("output") != output:
            yield f"the output of {report_id} was {output}, and the ledger has another"


def _forgotten_checkpoints(case: Case) -> Iterator[str]:
    """Heartbeats write no event, so the next assignment is the witness. A checkpoint is its attempt."""
    saved: defaultdict[str, set[int]] = defaultdict(set)
    for call, task, number in case.work():
        if call.request.get("checkpoint") is not None:
            saved[task].add(number)
    for claim in case.claims.values():
        task, number = claim.answer["task"]["id"], claim.answer["attempt"]["number"]
        latest = max((earlier for earlier in saved[task] if earlier < number), default=0)
        if (claim.answer["history"]["checkpoint"] or 0) < latest:
            yield f"attempt {number} of {task} was not handed the checkpoint of attempt {latest}"


def _feed_errors(case: Case) -> Iterator[str]:
    reached = Counter[str]()
    for call in case.granted("feed"):
        subject, seq = call.answer["subject"], call.answer["seq"]
        stored = case.ledger.event(subject, seq)
        if stored is None or stored.hash != call.answer["hash"]:
            yield f"the feed showed event {seq} of {subject}, which the ledger does not have"
        if seq > reached[subject] + 1:
            yield f"the feed skipped event {seq - 1} of {subject}"
        reached[subject] = max(reached[subject], seq)

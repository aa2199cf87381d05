"""What the service itself observes of attempts: a lapse, a deadline, a stall."""

from requal.contract.states import Ending, IncidentKind
from requal.rules import liveness
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.attempts import attempts, fencing
from requal.services.attempts.fencing import Held
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK_OR_SKIP

_TITLES: dict[Ending, tuple[IncidentKind, str]] = {
    "lost": ("lost", "Work was lost with {}"),
    "stalled": ("stalled", "Work has stalled on {}"),
    "deadline": ("deadline", "Work ran past its deadline in {}"),
    "restored": ("lost", "Work was ended after a restore"),
}


async def sweep(work: Work, attempt_ids: list[str]) -> None:
    """Each is judged again under its lock, since a heartbeat or a report may have come in between."""
    for held in (await fencing.lock(work, attempt_ids, LOCK_OR_SKIP)).values():
        if held.attempt.ending is not None:
            continue
        if ending := liveness.lapse(held.attempt, work.now):
            interrupt(work, held, ending)
        elif liveness.is_stalled(held.attempt, work.now) and not held.attempt.stall_noted:
            _note_stall(work, held)


def interrupt(work: Work, held: Held, ending: Ending, title: str | None = None) -> None:
    task, attempt = held
    if task.state == "stopping":  # silence confirms no stop, so the task stays as it is
        lifecycle.cut_short(work, task, attempt, SERVICE, ending)
        return
    if attempt.over_budget and ending == "lost":  # its last lease has run out
        attempts.end_over_budget(work, held, SERVICE, confirmed=False)
        return
    lifecycle.move(work, task, "interrupt")
    lifecycle.cut_short(work, task, attempt, SERVICE, ending)
    retried = lifecycle.retry_if_allowed(work, task, attempt)
    work.symptoms.append(_symptom(held, ending, title, needs_recovery=not retried))


def _note_stall(work: Work, held: Held) -> None:
    task, attempt = held
    attempt.stall_noted = True
    work.db.save(attempt)
    if task.state == "stopping":
        return
    if task.on_stall == "interrupt":
        interrupt(work, held, "stalled")
    else:
        lifecycle.record(work, task, SERVICE, "attempt.stalled", {"attempt_id": attempt.id})
        work.symptoms.append(_symptom(held, "stalled", None, needs_recovery=False))


def _symptom(held: Held, ending: Ending, title: str | None, *, needs_recovery: bool) -> Symptom:
    task, attempt = held
    kind, wording = _TITLES[ending]
    if task.schedule or ending == "deadline":
        where = group = task.scope
    elif attempt.node:
        where = group = f"node {attempt.node}"
    else:  # nothing tells such workers' machines apart, and they often die together
        where, group = f"worker {attempt.claimant}", "workers with no node"
    cause, title = title or wording.format(group), title or wording.format(where)
    return Symptom(kind, "critical" if needs_recovery else "warning", cause, title, task.id, attempt.id)

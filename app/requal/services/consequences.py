"""What follows from any change, in the same transaction, so that no use case can forget it."""

from requal.rules.moves import OCCUPYING_STATES
from requal.services.access import workspaces
from requal.services.delivery import alerts, notices, results
from requal.services.dispatch import handover
from requal.services.limits import budgets, keys
from requal.services.operations import approvals, questions, sends
from requal.services.recovery import automatic, incidents
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.services.tasks import propagation, reruns
from requal.store.tables.tasks import TaskRow


async def follow(work: Work) -> None:
    """The order is also the order of locks: tasks and what they own, dependants, keys, usage, incidents."""
    await reruns.start(work)  # which leaves no failure for a grant to mend
    await automatic.follow(work)
    await sends.mark_unanswered_unknown(work)
    await propagation.propagate(work)
    for task, report, suppress in work.reported:
        results.deliver_report(work, task, report, suppress)
    if closed := [task for task in work.moved.values() if task.state in ("done", "stopping", "stopped")]:
        await approvals.expire_for(work, closed)
        await questions.expire_for(work, closed)
    await handover.hand_over(work)
    results.follow_moves(work)
    await keys.follow(work)
    await budgets.follow(work)
    await incidents.open_for_symptoms(work)
    await workspaces.create_if_used(work)
    await work.flush()
    if work.settings.channels:
        await alerts.announce(work)
        await notices.announce(work)
        await work.flush()
    _choose_wakes(work)


def _choose_wakes(work: Work) -> None:
    # Also for a task that we only locked: a claim may have skipped it meanwhile.
    queues = {task.queue for task in work.db.held(TaskRow) if task.claimable}
    if limited := work.settings.queue_limits:
        queues |= {
            t.queue for t in work.moved.values() if t.queue in limited and t.state not in OCCUPYING_STATES
        }
    work.topics.update(Topics.queue(work.workspace, queue) for queue in queues)
    if work.settings.capacity is not None and any(
        t.state not in OCCUPYING_STATES for t in work.moved.values()
    ):
        work.topics.add(Topics.room(work.workspace))
    if work.events:
        work.topics.add(Topics.events(work.workspace))
    if work.settings.push_workers and (work.events or queues):
        work.topics.add(Topics.PUSH)

"""What follows from any change, in the same transaction, so that no use case can forget it."""

from requal.rules.moves import OCCUPYING_STATES
from requal.services import alerts, approvals, dependencies, incidents, notices, questions, results, sends
from requal.services.signals import Topics
from requal.services.work import Work
from requal.store.tables.tasks import TaskRow


async def follow(work: Work) -> None:
    """The order is also the order of locks: tasks and what they own, then dependants, then incidents."""
    await sends.doubt_orphaned(work)
    if closed := [task for task in work.moved.values() if task.state in ("done", "stopping", "stopped")]:
        await approvals.expire_for(work, closed)
        await questions.expire_for(work, closed)
    await dependencies.propagate(work)
    results.follow_moves(work)
    await incidents.open_for_symptoms(work)
    await work.flush()
    if work.settings.channels:
        await alerts.announce(work)
        await notices.announce(work)
        await work.flush()
    _choose_wakes(work)


def _choose_wakes(work: Work) -> None:
    # Also for a task that we only locked: a claim may have skipped it meanwhile.
    queues = {task.queue for task in work.db.held(TaskRow) if task.claimable}
    work.topics.update(Topics.queue(work.workspace, queue) for queue in queues)
    if work.settings.capacity is not None and any(
        t.state not in OCCUPYING_STATES for t in work.moved.values()
    ):
        work.topics.add(Topics.room(work.workspace))
    if work.events:
        work.topics.add(Topics.events(work.workspace))
        if work.settings.push_workers:
            work.topics.add(Topics.PUSH)

"""Carries a change to all the tasks that it reaches: dependants first, then parents, and so on."""

from requal.services.runtime.work import Work
from requal.services.tasks import dependencies, parents, reruns


async def propagate(work: Work) -> None:
    """It may be called again in one transaction, and then does only what is new."""
    # A dispatch changes nothing for others: the task had no current report before it either.
    changed = [task for task in work.moved.values() if task.state != "active"]
    causes: dict[str, str] = {}
    while True:
        reached = []
        while changed:
            reached += changed
            changed = await dependencies.propagate(work, changed, causes)
        changed = await reruns.start(work)
        changed += await parents.follow(work, [*reached, *changed], causes)
        if not changed:
            return

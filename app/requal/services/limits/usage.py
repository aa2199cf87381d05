"""Taking the running totals that workers state, and summing what they add."""

from collections import defaultdict
from datetime import date, timedelta

from requal.contract._usage import restated
from requal.contract.errors import Refused
from requal.contract.usage import DayUsage, QueueUsage, Usage, UsageReport, UsageSummary
from requal.rules import budgets as rules
from requal.rules.budgets import Amounts
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import usage as store
from requal.store.tables.attempts import AttemptRow


def take(work: Work, attempt: AttemptRow, given: UsageReport | None) -> Refused | None:
    """Also from a locked attempt that has ended, since the money is spent all the same. Returns why not."""
    if given is None:
        return None
    before = attempt.usage or Usage()
    try:
        attempt.usage = restated(before, given)
    except Refused as fell:
        return fell
    work.db.save(attempt)
    if any(added := rules.added(before, attempt.usage)):
        work.used.append((attempt, added))
    return None


async def add_up(work: Work) -> list[AttemptRow]:
    """Returns the attempts that have used more.

    Heartbeats wait for the sums that this locks, so no task may be waited for after it.
    """
    used, work.used = work.used, []
    if used:
        await store.add(work.db, work.now.date(), [(one.task_id, one.queue, added) for one, added in used])
    return [attempt for attempt, _ in used]


async def today(work: Work) -> defaultdict[str, Amounts]:
    """By queue."""
    day = work.now.date()
    return defaultdict(Amounts, {queue: used for _, queue, used in await store.daily(work.db, day, day)})


async def summary(work: Work, caller: Caller, days: int, queue: str | None) -> UsageSummary:
    caller.require_reader()
    since = work.now.date() - timedelta(days=days - 1)
    by_day: defaultdict[date, list[Amounts]] = defaultdict(list)
    by_queue: defaultdict[str, list[Amounts]] = defaultdict(list)
    rows = await store.daily(work.db, since, work.now.date(), queue)
    for day, name, used in rows:
        by_day[day].append(used)
        by_queue[name].append(used)
    queues = [QueueUsage(queue=name, **vars(rules.total(used).usage)) for name, used in by_queue.items()]
    return UsageSummary(
        since=since,
        total=rules.total([used for _, _, used in rows]).usage,
        days=[DayUsage(day=day, **vars(rules.total(by_day[day]).usage)) for day in sorted(by_day)[::-1]],
        queues=sorted(queues, key=lambda one: (-one.cost_usd, one.queue)),
    )

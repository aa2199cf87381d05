"""Bugs to plant in the real server, to show that the checker finds them. The product's source is untouched:
a replica is patched in memory as it starts, and the constraint that would contain the bug is dropped.
"""

import asyncio
import pkgutil
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

Function = Callable[..., Any]


class Plant(NamedTuple):
    breaks: str
    """The invariant that must catch it."""
    description: str
    patches: Mapping[str, Function] = {}
    """Each stands in for the function of that name, and gets the real one as its first argument."""
    sql: str = ""
    postgres_options: Mapping[str, str] = {}
    emphasis: Mapping[str, float] = {}
    """How many times as often the faults and whims come that bring the bug out, so that it shows soon."""

    workload: str = "graphs"
    """Its run has no other, but for those of the plants that share it."""

    def patch(self) -> None:
        for name, stand_in in self.patches.items():
            owner_name, _, attribute = f"requal.{name}".rpartition(".")
            owner = pkgutil.resolve_name(owner_name)
            setattr(owner, attribute, _around(getattr(owner, attribute), stand_in))


def _around(real: Function, stand_in: Function) -> Function:
    return lambda *arguments, **keywords: stand_in(real, *arguments, **keywords)


def _spare_recovered(
    cut_short: Function, work: Any, task: Any, attempt: Any, actor: str, ending: str
) -> None:
    if ending != "recovered":
        cut_short(work, task, attempt, actor, ending)


async def _answer_first(
    run: Function, transactions: Any, workspace: str, act: Function, *rest: Any, **named: Any
) -> Any:
    early = asyncio.get_running_loop().create_future()

    async def act_and_linger(work: Any) -> Any:
        answer = await act(work)
        if any(event.kind == "task.released" for event in work.events) and not early.done():
            early.set_result(answer)
            await asyncio.sleep(0.3)
        return answer

    committing = asyncio.create_task(run(transactions, workspace, act_and_linger, *rest, **named))
    await asyncio.wait([early, committing], return_when=asyncio.FIRST_COMPLETED)
    return (early if early.done() else committing).result()


def _keep_report(return_to_inbox: Function, work: Any, task: Any, *rest: Any) -> None:
    report = task.report_id, task.proof_seq, task.proof_hash
    return_to_inbox(work, task, *rest)
    task.report_id, task.proof_seq, task.proof_hash = report


def _replay_anywhere(may_replay: Function, sends: Any, _window: int | None, now: Any) -> Any:
    return may_replay(sends, 3600, now)


def _never_exhausted(state_at: Function, grant: Any, now: Any) -> Any:
    return "effective" if grant.state == "exhausted" else state_at(grant, now)


def _overlook_stops(require_working: Function, work: Any, held: Any) -> None:
    if held.task.state != "stopping":
        require_working(work, held)


def _new_key(operation_key: Function, work: Any, held: Any, digest: str, _key: Any, **rest: Any) -> Any:
    return operation_key(work, held, digest, str(held.attempt.number), **rest)


def _any_approval(_suffice: Function, _rules: Any, given: Any) -> bool:
    return bool(given)


def _nothing_spent(weigh: Function, match: Any, spent: Any) -> None:
    weigh(match, spent * 0)


def _none_running(count: Function, db: Any, _queues: Any) -> Any:
    return count(db, [])


def _no_blockers(*_: Any) -> list[Any]:
    return []


def _new_children(identified: Function, _parent: Any, specs: Any) -> Any:
    return identified(SimpleNamespace(uid=secrets.token_hex()), specs)


def _forget_uses(count_use: Function, work: Any, locked: Any, grant: Any, task: Any) -> None:
    count_use(work, locked, grant, task)
    locked.uses_of(grant, task).uses = 0


def emphasis_of(plants: Iterable[Plant]) -> dict[str, float]:
    return {name: times for plant in plants for name, times in plant.emphasis.items()}


PLANTS = {
    "lazy-commit": Plant(
        "acknowledged",
        "Postgres acknowledges a commit before writing it",
        postgres_options={"synchronous_commit": "off", "wal_writer_delay": "10s"},
        emphasis={"crash_postgres": 15},
    ),
    "second-attempt": Plant(
        "attempts",
        "A recovery leaves the old attempt running",
        {"services.tasks.lifecycle.cut_short": _spare_recovered},
        sql="DROP INDEX one_live_attempt",
        emphasis={"preempt": 10},
    ),
    "early-wake": Plant(
        "wakes",
        "An assignment leaves before its transaction commits",
        {"services.runtime.transactions.Transactions.run": _answer_first},
    ),
    "never-stale": Plant(
        "bindings",
        "Work that was built on a superseded report is not marked stale",
        {"services.tasks.dependencies._mark_stale": lambda *_: None},
        emphasis={"reopen": 20},
    ),
    "old-report": Plant(
        "bindings",
        "A task that returns to the inbox keeps its report, for the gate to bind",
        {"services.tasks.lifecycle.return_to_inbox": _keep_report},
        emphasis={"reopen": 20},
    ),
    "blind-resend": Plant(
        "effects",
        "An unknown send may be repeated, whatever the target",
        {"rules.sends.may_replay": _replay_anywhere},
        emphasis={"fail_target": 20},
    ),
    "short-memory": Plant(
        "gateway",
        "The gateway knows a repeat only within one attempt",
        {"services.gateway.repeats.operation_key": _new_key},
        workload="gateway",
    ),
    "lone-approver": Plant(
        "approvals",
        "One approval is enough where policy asks for two",
        {"rules.approvals.suffice": _any_approval},
        workload="gateway",
    ),
    "fresh-limit": Plant(
        "limits",
        "A limit forgets what has been spent",
        {"rules.policies.Match.weigh": _nothing_spent},
        workload="gateway",
    ),
    "empty-queue": Plant(
        "queues",
        "The gate counts no running task against a capacity or a key",
        {
            "store.queries.headroom.running_by_queue": _none_running,
            "rules.headroom.KeyUse.blockers": _no_blockers,
        },
        workload="queues",
    ),
    "twin-children": Plant(
        "children",
        "A child that is asked for again is created again",
        {"services.attempts.children._identified": _new_children},
        workload="trees",
    ),
    "tireless-grant": Plant(
        "authority",
        "An automatic grant does not count its uses on a task",
        {"services.recovery.recoveries._count_use": _forget_uses},
        workload="automatic",
    ),
    "free-tokens": Plant(
        "budgets",
        "No budget is ever found spent",
        {"services.limits.budgets.spent": lambda *_: asyncio.sleep(0, defaultdict(list))},
        workload="budgets",
    ),
    "endless-grant": Plant(
        "grants",
        "A grant with no uses left can still be spent",
        {"rules.grants.state_at": _never_exhausted},
        sql="ALTER TABLE grants DROP CONSTRAINT never_overspent",
        emphasis={"preempt": 10},
    ),
    "deaf-to-stop": Plant(
        "stops",
        "A task that is stopping may still propose and begin operations",
        {"services.attempts.fencing.require_working": _overlook_stops},
        emphasis={"stop": 15},
    ),
    "idle-watchdog": Plant(
        "convergence",
        "Lapsed leases are never swept",
        {"services.attempts.interruptions.sweep": lambda *_: asyncio.sleep(0)},
        emphasis={"kill_worker": 20, "preempt": 0, "stop": 0},
    ),
}

"""After a restore that may have lost commits, nothing that was under way can be trusted to be as recorded."""

from collections.abc import Awaitable, Callable
from functools import partial

from requal.contract import limits
from requal.contract.workspaces import Explanation, Pause, Restoration, Resumption
from requal.rules import decisions, sends
from requal.rules.ledger import SERVICE
from requal.services.attempts import fencing, interruptions
from requal.services.operations import judging, operations
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import due, events, workspaces
from requal.store.queries.operations import SENDABLE


async def declare(core: Core, caller: Caller, given: Explanation) -> Restoration:
    caller.require("admin")
    return await core.remember(
        caller, await declare_restored(core, caller.workspace, caller.name, given.reason)
    )


async def declare_restored(core: Core, workspace: str, actor: str, reason: str | None) -> Restoration:
    """Pauses first, so that if this is cut short nothing runs, and it can simply be called again."""
    pause = await core.transactions.run(workspace, lambda work: _pause(work, actor, reason))
    return Restoration(
        paused=pause,
        attempts_ended=await _everywhere(core, due.LIVE_ATTEMPTS, _end_attempts),
        operations_marked_unknown=await _everywhere(core, SENDABLE, _mark_operations_unknown),
    )


async def resume(work: Work, caller: Caller, given: Resumption) -> Restoration:
    caller.require("admin")
    decisions.check_same_pause("Dispatch", work.paused, given)
    if work.paused:
        await workspaces.set_pause(work.db, None)
        work.record(await workspaces.lock(work.db), caller.name, "service.resumed", {}, reason=given.reason)
    return Restoration(paused=None)


async def get(work: Work, caller: Caller) -> Restoration:
    caller.require_reader()
    return Restoration(paused=work.paused)


async def _pause(work: Work, actor: str, reason: str | None) -> Pause:
    pause = Pause(by=actor, at=work.now, reason=reason)
    await workspaces.set_pause(work.db, pause)
    await events.leap_positions(work.db)
    work.record(await workspaces.lock(work.db), actor, "service.restored", {}, reason=reason)
    return pause


async def _everywhere(core: Core, query: str, act: Callable[..., Awaitable[int]]) -> int:
    async with core.database.connection() as connection:
        found = await due.find(connection, query, None)
    changed = 0
    for workspace, ids in found.items():
        for start in range(0, len(ids), limits.BATCH_ITEMS):
            changed += await core.transactions.run(
                workspace, partial(act, ids=ids[start : start + limits.BATCH_ITEMS])
            )
    return changed


async def _end_attempts(work: Work, ids: list[str]) -> int:
    live = [held for held in (await fencing.lock(work, ids)).values() if held.attempt.ending is None]
    for held in live:
        interruptions.interrupt(work, held, "restored")
    return len(live)


async def _mark_operations_unknown(work: Work, ids: list[str]) -> int:
    """Each may have been approved and sent in the lost commits, so each gets a send of unknown fate."""
    doubted = 0
    for task, operation in await operations.lock_many(work, ids, LOCK):
        if operation.state in ("succeeded", "failed") or sends.any_erased(operation.sends):
            continue
        send = sends.next_send(operation.id, operation.sends, None, work.now)
        send.state = "unknown"
        ruling = await judging.judge(work, task, operation.proposed_by[-1], operation)
        operation.sends.append(send)
        judging.spend(work, operation, ruling)
        await operations.record(work, task, operation, SERVICE, "doubted", {"send": send.number})
        doubted += 1
    return doubted

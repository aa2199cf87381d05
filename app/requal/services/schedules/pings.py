"""A ping makes, or ends, an ordinary run. Requal stands in for the worker, and hands out no token."""

from collections.abc import Awaitable, Callable

from requal.contract.attempts import NamedClaim
from requal.contract.errors import Refused
from requal.contract.logs import LogWrite
from requal.contract.stops import StopConfirmation
from requal.contract.tokens import hash_token
from requal.rules import pings as rules
from requal.rules.pings import PINGER, Ping
from requal.services.attempts import logs, reports, stops
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Item, Work
from requal.services.schedules import runs, schedules, slots
from requal.store.queries import pings as store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.schedules import ScheduleRow


async def receive(core: Core, ping: Ping, read_body: Callable[[], Awaitable[bytes]]) -> None:
    """The body is read only once the key is known to be good."""
    key_hash = hash_token(ping.key)
    core.quotas.admit(key_hash)
    async with core.quotas.turn(PINGER), core.database.connection() as connection:
        found = await store.schedule_of(connection, key_hash)
    if found is None:
        raise rules.unknown_url()
    workspace, name, access_id = found
    caller = Caller(workspace, PINGER, frozenset({"worker"}), "read-only", access_id, key_hash, ping.key)
    await core.step(caller, _take, name, ping, rules.output_of(await read_body(), ping.key))


async def _take(work: Work, caller: Caller, name: str, ping: Ping, output: str) -> None:
    schedule = await schedules.lock_name(work, name)
    if schedule is None or schedule.ping_hash != caller.credential:  # rotated or removed meanwhile
        raise rules.unknown_url()
    schedule.pings_paid_until = rules.admit(schedule.pings_paid_until, work.now)
    work.db.save(schedule)
    await slots.catch_up(work, schedule)

    attempt = await store.live_attempt(work.db, name, ping.rid, work.now)
    if ping.action == "start" and not (attempt and ping.rid):
        attempt = await _start(work, caller, schedule, ping)
    if ping.action in ("succeeded", "failed"):
        attempt = attempt or await _ended_attempt(work, schedule, ping)
        await _end(work, caller, attempt or await _start(work, caller, schedule, ping), ping, output)
    elif attempt and output:
        await logs.write(work, [Item(caller, attempt.id, LogWrite(lines=output.splitlines()))])
    work.sightings.clear()  # no worker was seen, so none is later shown as gone


async def _start(work: Work, caller: Caller, schedule: ScheduleRow, ping: Ping) -> AttemptRow:
    """Never skipped for overlap: the job is running, whatever the answer. It sends no heartbeat either."""
    due_at = runs.open_slot(work, schedule)
    terms = {"assignee": None, "lease_seconds": schedule.task.deadline_seconds, "stall_seconds": None}
    assignment = await runs.dispatch(work, caller, schedule, NamedClaim(session_id=ping.rid), **terms)
    if due_at:
        slots.record(work, schedule, due_at, "ran", assignment.task.id, None)
    return await work.db.require(AttemptRow, assignment.attempt.id)


async def _ended_attempt(work: Work, schedule: ScheduleRow, ping: Ping) -> AttemptRow | None:
    """The one whose end this is, if it comes late or for the second time. Else it is a run of its own."""
    attempt = await store.latest_attempt(work.db, schedule.name, ping.rid)
    if attempt is None:
        return None
    is_due = runs.open_slot(work, schedule) is not None
    is_late = not attempt.confirmed and (ping.rid or not is_due)
    is_repeat = ping.rid and attempt.outcome == ping.action and not is_due
    return attempt if is_late or is_repeat else None


async def _end(work: Work, caller: Caller, attempt: AttemptRow, ping: Ping, output: str) -> None:
    if attempt.confirmed:
        return
    (answer,) = await reports.report(work, [Item(caller, attempt.id, rules.report_of(ping, output))])
    # After a deadline or a stop the report is only evidence, but it does say that the job has ended.
    if isinstance(answer, Refused):
        await stops.confirm(work, caller, attempt.id, StopConfirmation())

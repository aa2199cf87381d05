"""How each kind of transaction begins, and what it reads first."""

from datetime import datetime
from typing import NamedTuple

from requal.contract import limits
from requal.contract.usage import Budget
from requal.contract.workspaces import Pause, QueueLimits
from requal.rules.ledger import GENESIS
from requal.store.database.pool import Connection
from requal.store.tables.workspaces import WorkspaceRow


def _begin_write(lock_timeout: str, idle_timeout: str = "20s") -> str:
    # The idle timeout frees the locks of a replica that freezes in mid-transaction.
    return f"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{lock_timeout}';
               SET LOCAL statement_timeout = '20s';
               SET LOCAL idle_in_transaction_session_timeout = '{idle_timeout}'"""


# Longer than `deadlock_timeout`, so that a deadlock is found, and run again, rather than timed out.
BEGIN_WRITE = _begin_write("2s")
# Many requests share this one, and must not all wait for the lock that one of them needs.
BEGIN_SHARED_WRITE = _begin_write("200ms", idle_timeout="5s")
# Every replica needs the row that a beat locks. It waits long enough to outlast an abandoned shared write.
BEGIN_BEAT = _begin_write("6s", idle_timeout="3s")
# What a filter selects depends on its values, so reads are planned afresh and with every means. Open work is
# recent, and so cached: at the default cost of a random read, Postgres would scan all history to find it.
BEGIN_READ = """BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '20s';
                SET LOCAL plan_cache_mode = auto; SET LOCAL enable_seqscan = on;
                SET LOCAL enable_bitmapscan = on; SET LOCAL random_page_cost = 1.1"""
# A replica that freezes must not hold a snapshot, and so hold up vacuum, for ever.
BEGIN_EXPORT = f"""{BEGIN_READ};
                   SET LOCAL idle_in_transaction_session_timeout = '{limits.EXPORT_PAUSE_SECONDS + 5}s'"""


class Moment(NamedTuple):
    now: datetime
    beat_at: datetime
    paused: Pause | None
    workspace: WorkspaceRow
    workspace_exists: bool


async def moment(connection: Connection, workspace: str) -> Moment:
    record = await connection.fetchrow(
        """SELECT requal_now(), s.beat_at, s.paused, w.capacity, w.paused_queues, w.channels, w.push_workers,
                  w.budget, w.queue_limits, w.hash
           FROM service s LEFT JOIN workspaces w ON w.name = $1""",
        workspace,
    )
    if record is None:
        raise LookupError("the service table has lost its row")
    now, beat_at, paused, capacity, paused_queues, channels, push_workers, budget, queue_limits, head = record
    settings = WorkspaceRow(
        name=workspace,
        hash=head or GENESIS,
        capacity=capacity,
        paused_queues={queue: Pause.model_validate(pause) for queue, pause in (paused_queues or {}).items()},
        budget=budget and Budget.model_validate(budget),
        queue_limits={queue: QueueLimits.model_validate(one) for queue, one in (queue_limits or {}).items()},
        channels=channels or [],
        push_workers=push_workers or 0,
    )
    return Moment(now, beat_at, paused and Pause.model_validate(paused), settings, head is not None)

"""From a target's name to all that a call to it needs."""

from requal.contract.errors import refusal
from requal.outbound.transports import Endpoint
from requal.rules import connections
from requal.rules.secrets import Scrubber
from requal.services.access import secrets
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.operations import approvals
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import targets
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.targets import TargetRow
from requal.store.tables.tasks import TaskRow


def attempt_of(caller: Caller) -> str:
    if caller.attempt_id is None:
        raise refusal(
            "wrong_attempt", "The gateway takes an attempt's token, which comes with an assignment."
        )
    return caller.attempt_id


async def kind_of(work: Work, caller: Caller, name: str) -> str | None:
    attempt_of(caller)
    target = await targets.find(work.db, name)
    return target.connection.kind if target and target.connection else None


async def find(work: Work, name: str, kind: str | None) -> tuple[TargetRow, Endpoint]:
    target = await targets.find(work.db, name)
    if target is None or target.connection is None:
        raise refusal("not_connected", f"No target {name!r} is connected. Ask an admin to connect it.")
    if kind not in (None, target.connection.kind):
        door = "an MCP client" if target.connection.kind == "mcp" else "plain HTTP"
        raise refusal("not_connected", f"The target {name!r} is called with {door}.")
    values = await secrets.values(work, connections.secret_names(target.connection))
    connection, scrubber = connections.filled(target.connection, values), Scrubber(values.values())
    return target, Endpoint(
        work.workspace, name, connection, target.pass_headers, target.idempotency_header, scrubber
    )


async def require_live(work: Work, caller: Caller) -> Held:
    """For a read, which takes no lock."""
    attempt = await work.db.require(AttemptRow, attempt_of(caller))
    caller.require_own(attempt.id, attempt.claimant)
    held = Held(await work.db.require(TaskRow, attempt.task_id), attempt)
    fencing.require_working(work, held)
    await approvals.require_access(work, held.task)
    return held


async def for_attempt(work: Work, caller: Caller, name: str, kind: str) -> Endpoint:
    await require_live(work, caller)
    return (await find(work, name, kind))[1]

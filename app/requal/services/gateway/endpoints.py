"""From a target's name to all that a call to it needs."""

from requal.contract.connections import ConnectionRequest
from requal.contract.errors import refusal
from requal.outbound.transports import Endpoint
from requal.rules import connections
from requal.rules.secrets import Scrubber
from requal.services.access import secrets, settings_cache
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.operations import approvals
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import targets
from requal.store.tables.targets import TargetRow


def attempt_of(caller: Caller) -> str:
    if caller.attempt_id is None:
        raise refusal(
            "wrong_attempt", "The gateway takes an attempt's token, which comes with an assignment."
        )
    return caller.attempt_id


async def kind_of(work: Work, caller: Caller, name: str) -> str:
    attempt_of(caller)
    return (await _connected(work, name))[1].kind


async def find(work: Work, name: str, kind: str | None) -> tuple[TargetRow, Endpoint]:
    target, template = await _connected(work, name)
    if kind not in (None, template.kind):
        protocol = "an MCP client" if template.kind == "mcp" else "plain HTTP"
        raise refusal("not_connected", f"The target {name!r} is called with {protocol}.")
    stored = await settings_cache.cached(
        work, ("secrets", name), lambda: secrets.require(work, connections.secret_names(template))
    )
    values = secrets.decrypted(work, stored)
    connection, scrubber = connections.filled(template, values), Scrubber(values.values())
    return target, Endpoint(
        work.workspace, name, connection, target.pass_headers, target.idempotency_header, scrubber
    )


async def require_live(work: Work, caller: Caller) -> Held:
    """For a read, which takes no lock."""
    attempt_id = attempt_of(caller)
    held = fencing.own(await fencing.lock(work, [attempt_id], ""), caller, attempt_id)
    fencing.require_working(work, held)
    await approvals.require_access(work, held.task)
    return held


async def for_attempt(work: Work, caller: Caller, name: str, kind: str) -> Endpoint:
    await require_live(work, caller)
    return (await find(work, name, kind))[1]


async def _connected(work: Work, name: str) -> tuple[TargetRow, ConnectionRequest]:
    async def read() -> tuple[TargetRow, ConnectionRequest]:
        target = await targets.find(work.db, name)
        if target is None or target.connection is None:
            raise refusal("not_connected", f"No target {name!r} is connected. Ask an admin to connect it.")
        return target, target.connection

    return await settings_cache.cached(work, ("target", name), read)

"""Targets, which only admins set."""

from requal.contract.base import Page
from requal.contract.connections import Connection
from requal.contract.errors import not_found
from requal.contract.targets import Target, TargetRequest
from requal.rules import addresses, connections, evidence
from requal.services.access import secrets, workspaces
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import operations, policies
from requal.store.queries import targets as store
from requal.store.tables.targets import TargetRow


async def register(work: Work, caller: Caller, name: str, given: TargetRequest) -> Target:
    workspace = await workspaces.lock_to_configure(work, caller)
    if given.lookup_url:
        addresses.check_url(given.lookup_url)
    if connection := given.connection:
        stored = await store.find(work.db, name)
        connection = connections.unmasked(connection, stored.connection if stored else None)
        connections.check(given, connection)
        evidence.check(given.evidence)
        await secrets.values(work, connections.secret_names(connection))  # refuses one that is missing
    if given.lookup_url or given.evidence:
        await operations.poll_now(work.db, name)
    row = TargetRow.of(given, workspace=work.workspace, name=name, set_by=caller.name, set_at=work.now)
    row.connection = connection
    row.lookup_url = given.lookup_url and work.keyring.encrypt(given.lookup_url)
    row.lookup_token = given.lookup_token and work.keyring.encrypt(given.lookup_token)
    work.db.save(row)
    await workspaces.reconsider_blocked(work)
    await policies.reconsider_awaiting(work.db)  # whose approvals so far were for the connection before
    shown = _show(work, row, caller)
    data = shown.model_dump(include={"rejects_late_requests", "replay_window_seconds"})
    written = {"name": name, "lookup_origin": shown.lookup_origin}
    if connection:
        data["connection"] = connection.kind
        written["origin"] = connection.url and addresses.origin(connection.url)
    work.record(workspace, caller.name, "target.set", data, **written)
    return shown


async def remove(work: Work, caller: Caller, name: str) -> Target:
    workspace = await workspaces.lock_to_configure(work, caller)
    shown = await get(work, caller, name)
    await store.delete(work.db, name)
    work.record(workspace, caller.name, "target.removed", {}, name=name)
    return shown


async def get(work: Work, caller: Caller, name: str) -> Target:
    caller.require_reader()
    if (row := await store.find(work.db, name)) is None:
        raise not_found("target", name)
    return _show(work, row, caller)


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Target]:
    caller.require_reader()
    rows, cursor = await work.db.page(TargetRow, paging, order="name", newest_first=False)
    return Page(items=[_show(work, row, caller) for row in rows], next_cursor=cursor)


def _show(work: Work, row: TargetRow, caller: Caller) -> Target:
    lookup_url = work.keyring.read(row.lookup_url)
    lookup_origin = lookup_url and addresses.origin(lookup_url)
    connection = row.connection and connections.masked(row.connection, row.connection)
    shown = Target.model_validate({**vars(row), "lookup_origin": lookup_origin, "connection": connection})
    if (whole := shown.connection) and not caller.may("admin"):
        url = whole.url and addresses.origin(whole.url)
        shown.connection = Connection(kind=whole.kind, url=url, timeout_seconds=whole.timeout_seconds)
    return shown

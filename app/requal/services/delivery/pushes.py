"""Push workers: registering them, and passing the gate on their behalf."""

import secrets
from datetime import timedelta

from requal.contract import limits
from requal.contract.attempts import Claim
from requal.contract.base import Page
from requal.contract.channels import SecretRotation
from requal.contract.errors import refusal
from requal.contract.pushes import PushWorker, PushWorkerRequest
from requal.rules import addresses, permissions
from requal.services.access import workspaces
from requal.services.delivery import endpoints, wakes
from requal.services.dispatch import claims
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import endpoints as store
from requal.store.queries import principals
from requal.store.queries.attempts import live_attempts
from requal.store.tables.principals import AccessRow
from requal.store.tables.pushes import PushWorkerRow

# Every task pushed at a broken endpoint is interrupted, so it is offered only one at a time, after this rest.
_REST = timedelta(seconds=60)


async def put(work: Work, caller: Caller, name: str, given: PushWorkerRequest) -> PushWorker:
    workspace = await workspaces.lock_to_configure(work, caller)
    addresses.check_url(given.url)
    if await _worker_access(work, name) is None:
        raise refusal(
            "invalid_request", f"{name!r} is no principal with the role worker here. Create it first."
        )
    old = await store.find(work.db, PushWorkerRow, name, LOCK)
    workspace.push_workers += old is None
    if workspace.push_workers > limits.PUSH_WORKERS:
        raise refusal("limit_reached", f"A workspace has at most {limits.PUSH_WORKERS} push workers.")
    token_key = work.keyring.read(old.token_key) if old else None
    row = PushWorkerRow.of(
        given,
        workspace=work.workspace,
        name=name,
        origin=addresses.origin(given.url),
        token_key=work.keyring.encrypt(token_key or secrets.token_hex(32)),
        set_by=caller.name,
        set_at=work.now,
    )
    endpoints.replace(work, caller, old, row)
    data = row.model_dump(include={"name", "queues", "max_tasks"})
    work.record(workspace, caller.name, "push_worker.set", data, origin=row.origin)
    work.settings = workspace  # so that what already waits is pushed at once
    return endpoints.show(work, PushWorker, row, caller)


async def remove(work: Work, caller: Caller, name: str) -> PushWorker:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await endpoints.require(work, PushWorkerRow, name, LOCK)
    await store.delete(work.db, row)
    workspace.push_workers -= 1
    work.record(workspace, caller.name, "push_worker.removed", {"name": name})
    return endpoints.show(work, PushWorker, row, caller)


async def rotate(work: Work, caller: Caller, name: str, given: SecretRotation) -> PushWorker:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await endpoints.require(work, PushWorkerRow, name, LOCK)
    endpoints.rotate(work, caller, row, given)
    work.record(workspace, caller.name, "push_worker.rotated", {"name": name, **given.model_dump()})
    return endpoints.show(work, PushWorker, row, caller)


async def search(work: Work, caller: Caller, paging: Paging) -> Page[PushWorker]:
    caller.require_reader()
    rows, cursor = await work.db.page(PushWorkerRow, paging, order="name", newest_first=False)
    return Page(items=[endpoints.show(work, PushWorker, row, caller) for row in rows], next_cursor=cursor)


async def dispatch(work: Work, name: str) -> None:
    """Claim for the worker as it would for itself. Its row's lock keeps two replicas within `max_tasks`."""
    worker = await store.find(work.db, PushWorkerRow, name, LOCK)
    if worker is None or (access := await _worker_access(work, name)) is None:
        return
    if not work.keyring.opens(worker.token_key):
        return  # another replica may have the key
    for queue in worker.queues if worker.status != "broken" else ():
        work.saw(name, None, queue)
    room = _most_at_once(work, worker) - await live_attempts(work.db, name)
    if room > 0:
        claim = Claim(queues=worker.queues, max_tasks=min(room, limits.CLAIM_TASKS))
        for dispatched in await claims.on_behalf(work, _claimant(work, access), claim):
            wakes.queue(work, worker, dispatched)


def _most_at_once(work: Work, worker: PushWorkerRow) -> int:
    if worker.status != "broken" or worker.tried_at is None:
        return worker.max_tasks
    return 1 if worker.tried_at + _REST <= work.now else 0


async def _worker_access(work: Work, name: str) -> AccessRow | None:
    held = await principals.access_here(work.db, name)
    return next((access for access in held if permissions.has_role(access, "worker")), None)


def _claimant(work: Work, access: AccessRow) -> Caller:
    return Caller(
        workspace=work.workspace,
        name=access.principal,
        roles=frozenset({"worker"}),
        permission=access.permission,
        access_id=access.id,
        credential="",
        token=secrets.token_hex(32),
    )

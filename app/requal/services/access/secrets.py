"""Secrets: admins set them, readers see their names, and only a send sees a value."""

from collections.abc import Collection

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.errors import not_found, refusal
from requal.contract.secrets import Secret, SecretRequest
from requal.services.access import workspaces
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import secrets as store
from requal.store.tables.secrets import SecretRow


async def put(work: Work, caller: Caller, name: str, given: SecretRequest) -> Secret:
    workspace = await workspaces.lock_to_configure(work, caller)
    if not work.keyring.ids:
        raise refusal(
            "secret_key_required",
            "Secrets are stored encrypted, and this server has no key. Make one with `openssl rand -hex 32`, "
            "and start every replica with it in REQUAL_SECRET_KEY.",
        )
    if await store.count_others(work.db, name) >= limits.SECRETS:
        raise refusal("limit_reached", f"A workspace has at most {limits.SECRETS} secrets.")
    value = work.keyring.encrypt(given.value)
    row = SecretRow(workspace=work.workspace, name=name, value=value, set_by=caller.name, set_at=work.now)
    work.db.save(row)
    work.record(workspace, caller.name, "secret.set", {"name": name})
    return Secret.model_validate(row)


async def remove(work: Work, caller: Caller, name: str) -> Secret:
    workspace = await workspaces.lock_to_configure(work, caller)
    if (row := (await store.by_name(work.db, [name])).get(name)) is None:
        raise not_found("secret", name)
    await store.delete(work.db, name)
    work.record(workspace, caller.name, "secret.removed", {"name": name})
    return Secret.model_validate(row)


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Secret]:
    caller.require_reader()
    rows, cursor = await work.db.page(SecretRow, paging, order="name", newest_first=False)
    return Page(items=[Secret.model_validate(row) for row in rows], next_cursor=cursor)


async def values(work: Work, names: Collection[str]) -> dict[str, str]:
    return decrypted(work, await require(work, names))


async def require(work: Work, names: Collection[str]) -> list[SecretRow]:
    rows = await store.by_name(work.db, names)
    if missing := sorted(set(names) - rows.keys()):
        raise refusal(
            "unknown_secret",
            f"No secret is named {', '.join(missing)}. An admin must run `requal secrets set {missing[0]}`.",
        )
    return list(rows.values())


def decrypted(work: Work, rows: Collection[SecretRow]) -> dict[str, str]:
    return {row.name: work.keyring.decrypt(row.value, f"secret {row.name}") for row in rows}

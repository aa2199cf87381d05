"""What channels and push workers share: a registered URL, its signing secret, and how it last answered."""

from typing import TypeVar

from requal.contract.channels import Endpoint, SecretRotation
from requal.contract.errors import not_found, refusal
from requal.outbound.webhooks import SECRET_PREFIX
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import Lock
from requal.store.queries import endpoints as store
from requal.store.tables.channels import ChannelRow, EndpointRow

E = TypeVar("E", bound=EndpointRow)
Shown = TypeVar("Shown", bound=Endpoint)


async def require(work: Work, row_type: type[E], name: str, lock: Lock = "") -> E:
    if row := await store.find(work.db, row_type, name, lock):
        return row
    raise not_found("channel" if row_type is ChannelRow else "push worker", name)


def replace(work: Work, caller: Caller, old: E | None, new: E, *, signed: bool = True) -> None:
    """The secret outlives a change of settings, and the status does unless the URL has changed."""
    if signed and old and old.secret:
        new.secret, new.old_secret, new.old_secret_until = old.secret, old.old_secret, old.old_secret_until
    elif signed:
        new.secret = _new_secret(caller)
    if old and old.url == new.url:
        new.status, new.error, new.tried_at = old.status, old.error, old.tried_at
    work.db.save(new)


def rotate(work: Work, caller: Caller, row: EndpointRow, given: SecretRotation) -> None:
    if row.secret is None:
        raise refusal("illegal_move", f"{row.name!r} is no webhook, and has no secret. Set its URL again.")
    row.old_secret, row.old_secret_until = None, None
    if given.grace_seconds:
        row.old_secret, row.old_secret_until = row.secret, work.after(given.grace_seconds)
    row.secret = _new_secret(caller)
    work.db.save(row)


def signing_secrets(work: Work, row: EndpointRow) -> list[str]:
    in_grace = row.old_secret_until is not None and work.now < row.old_secret_until
    return [secret for secret in (row.secret, row.old_secret if in_grace else None) if secret]


def note_try(work: Work, row: EndpointRow, error: str | None) -> None:
    row.status, row.error, row.tried_at = "broken" if error else "working", error, work.now
    work.db.save(row)


def show(shown_type: type[Shown], row: EndpointRow, caller: Caller) -> Shown:
    """With its secret only if this very request made it."""
    is_new = row.secret is not None and row.secret.removeprefix(SECRET_PREFIX) in caller.minted
    return shown_type.model_validate({**vars(row), "secret": row.secret if is_new else None})


def _new_secret(caller: Caller) -> str:
    # Hex digits are good base64 too, and in this form a stored answer keeps only the secret's hash.
    return SECRET_PREFIX + caller.mint_secret()

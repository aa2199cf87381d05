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
    """The secret outlives a change of settings, and the status does unless the URL has changed.

    `new` comes with its URL as it was given, and is saved with it encrypted.
    """
    if signed and old and work.keyring.read(old.secret):
        new.secret, new.old_secret, new.old_secret_until = old.secret, old.old_secret, old.old_secret_until
    elif signed:
        new.secret = _new_secret(work, caller)
    if old and work.keyring.read(old.url) == new.url:
        new.status, new.error, new.tried_at = old.status, old.error, old.tried_at
    new.url = work.keyring.encrypt(new.url)
    work.db.save(new)


def rotate(work: Work, caller: Caller, row: EndpointRow, given: SecretRotation) -> None:
    if row.secret is None:
        raise refusal("illegal_move", f"{row.name!r} is no webhook, and has no secret. Set its URL again.")
    row.old_secret, row.old_secret_until = None, None
    if given.grace_seconds:
        row.old_secret, row.old_secret_until = row.secret, work.after(given.grace_seconds)
    row.secret = _new_secret(work, caller)
    work.db.save(row)


def signing_secrets(work: Work, row: EndpointRow) -> list[str]:
    in_grace = row.old_secret_until is not None and work.now < row.old_secret_until
    stored = (row.secret, row.old_secret if in_grace else None)
    return [secret for secret in map(work.keyring.read, stored) if secret]


def note_try(work: Work, row: EndpointRow, error: str | None) -> None:
    row.status, row.error, row.tried_at = "broken" if error else "working", error, work.now
    work.db.save(row)


def show(work: Work, shown_type: type[Shown], row: EndpointRow, caller: Caller) -> Shown:
    """With its secret only if this very request made it."""
    secret = work.keyring.read(row.secret)
    is_new = secret is not None and secret.removeprefix(SECRET_PREFIX) in caller.minted
    return shown_type.model_validate({**vars(row), "secret": secret if is_new else None})


def _new_secret(work: Work, caller: Caller) -> str:
    # Hex digits are good base64 too, and in this form a stored answer keeps only the secret's hash.
    return work.keyring.encrypt(SECRET_PREFIX + caller.mint_secret())

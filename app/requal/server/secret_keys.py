"""Where the secret keys come from, and bringing what is stored under the first of them."""

import logging
import secrets
from collections.abc import Collection
from pathlib import Path

from pydantic import SecretStr

from requal.server import startup
from requal.server.data_directory import DataDirectory
from requal.server.errors import SetupError
from requal.server.files import read_line, write_private
from requal.server.settings import Settings
from requal.services.runtime.keyring import Keyring
from requal.store.database.pool import Database
from requal.store.queries import secrets as store

log = logging.getLogger(__name__)

_SHORTEST_KEY_CHARS = 32


def keyring_of(settings: Settings) -> Keyring:
    return Keyring(_given(settings))


def with_own_keys(settings: Settings, directory: DataDirectory) -> Settings:
    """An embedded database's keys come after any that are given, so a given one takes over from them."""
    if settings.database_url:
        return settings
    keys = [*_given(settings), *_own(directory)]
    return settings.model_copy(update={"secret_key": SecretStr(",".join(keys))})


def make_first(settings: Settings, directory: DataDirectory) -> None:
    if not (_given(settings) or _own(directory)):
        write_private(directory.secret_key, secrets.token_hex(32))


def rotate(data_dir: Path | None) -> str:
    """Return sentences that say what was done."""
    directory = DataDirectory.at(data_dir)
    with startup.process() as settings:
        if settings.database_url or settings.secret_key:
            raise SetupError(
                "This server takes its key from REQUAL_SECRET_KEY. "
                "Set that to NEW,OLD and start the server again: see docs/secrets.md."
            )
        directory.cluster.check_owner()
        if not (old := _own(directory)):
            raise SetupError(f"There is no key in {directory.path}. Name its place with --data-dir.")
        write_private(directory.secret_key, "\n".join([secrets.token_hex(32), *old]))
    return (
        f"A new key is now the first line of {directory.secret_key}. Start the server again to encrypt "
        "everything under it. After that, only older backups need the other lines."
    )


async def encrypt_stored(database: Database, settings: Settings) -> None:
    """A replica with the wrong key must not start, or it would store secrets that no other can read."""
    keyring = keyring_of(settings)
    async with database.connection() as connection:
        if not (stale := await store.not_under(connection, keyring.current_id)):
            return
        if advice := lacking(settings, await store.key_ids(connection)):
            raise SetupError(advice)
        done = 0
        for stored in stale:
            if (text := keyring.read(stored.value)) is None:
                log.warning("The key to this is lost, so set it again: %s", stored.place)
            elif keyring.ids:
                await store.replace(connection, stored, keyring.encrypt(text))
                done += 1
    if done:
        log.info("Encrypted %d stored values under key %s", done, keyring.current_id)


def lacking(settings: Settings, needed: Collection[str]) -> str:
    """What to do, if any of these keys is neither at hand nor given up."""
    known = {*keyring_of(settings).ids, *_split(settings.lost_secret_keys)}
    if not (missing := ",".join(sorted(set(needed) - known))):
        return ""
    own = "" if settings.database_url else " or to the file secret-key in the data directory"
    return (
        f"The database holds secrets that are encrypted under a key that this server lacks (id {missing}). "
        f"Add the key to REQUAL_SECRET_KEY{own}. "
        f"If it is lost, start with REQUAL_LOST_SECRET_KEYS={missing} and set those secrets again."
    )


def _given(settings: Settings) -> list[str]:
    return _checked(
        settings.secret_key.get_secret_value() if settings.secret_key else "", "REQUAL_SECRET_KEY"
    )


def _own(directory: DataDirectory) -> list[str]:
    return _checked(read_line(directory.secret_key) or "", str(directory.secret_key))


def _checked(text: str, source: str) -> list[str]:
    keys = _split(text)
    if any(len(key) < _SHORTEST_KEY_CHARS or not key.isascii() for key in keys):
        raise SetupError(
            f"Each key in {source} needs {_SHORTEST_KEY_CHARS} or more ASCII characters. "
            "Make one with `openssl rand -hex 32`."
        )
    return keys


def _split(text: str) -> list[str]:
    return text.replace(",", " ").split()

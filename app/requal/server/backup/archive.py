"""A backup is a ZIP of `manifest.json`, `database.dump` (pg_dump's custom format) and the token files."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from requal import __version__
from requal.contract.locations import ADMIN_TOKEN_FILE, WORKER_TOKEN_FILE
from requal.server.errors import SetupError

TOKEN_FILES = (ADMIN_TOKEN_FILE, WORKER_TOKEN_FILE)

_FORMAT = 1
_MANIFEST = "manifest.json"
_DUMP = "database.dump"
_SMALL_MEMBER_BYTES = 4096


@dataclass(frozen=True)
class Contents:
    created_at: str
    dump: IO[bytes]
    tokens: Mapping[str, str]
    key_ids: list[str]


def write(path: Path, dump: IO[bytes], tokens: Mapping[str, str], key_ids: list[str]) -> None:
    created_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    manifest = {"format": _FORMAT, "requal": __version__, "created_at": created_at, "needs_keys": key_ids}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for name, token in tokens.items():
            archive.writestr(name, f"{token}\n")
        with archive.open(_DUMP, "w", force_zip64=True) as member:
            shutil.copyfileobj(dump, member)


@contextmanager
def read(path: Path) -> Iterator[Contents]:
    """Every checksum has been verified by the time that this yields."""
    with tempfile.TemporaryFile() as dump:
        try:
            with zipfile.ZipFile(path) as archive:
                contents = _unpack(archive, dump)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError):
            raise SetupError(f"{path} is damaged, or was not written by `requal backup`.") from None
        dump.seek(0)
        yield contents


def _unpack(archive: zipfile.ZipFile, dump: IO[bytes]) -> Contents:
    manifest = json.loads(_small_member(archive, _MANIFEST))
    if manifest["format"] != _FORMAT:
        raise SetupError(f"{archive.filename} was written by a newer Requal. Upgrade Requal to restore it.")
    with archive.open(_DUMP) as member:
        shutil.copyfileobj(member, dump)
    tokens = {name: _small_member(archive, name) for name in TOKEN_FILES if name in archive.namelist()}
    return Contents(manifest["created_at"], dump, tokens, list(map(str, manifest.get("needs_keys", []))))


def _small_member(archive: zipfile.ZipFile, name: str) -> str:
    if archive.getinfo(name).file_size > _SMALL_MEMBER_BYTES:
        raise ValueError(name)
    return archive.read(name).decode().strip()

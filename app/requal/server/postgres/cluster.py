"""The files of the embedded database, and their creation."""

import os
import secrets
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from requal.server.errors import SetupError
from requal.server.files import read_line, sync_directory, write_private
from requal.server.postgres.programs import MAJOR_VERSION, Programs

DATABASE = "requal"
ROLE = "requal"
SUPERUSER = "postgres"


@dataclass(frozen=True)
class Cluster:
    directory: Path

    @property
    def data(self) -> Path:
        """Postgres's own data directory. It is complete whenever it exists."""
        return self.directory / "cluster"

    @property
    def log(self) -> Path:
        return self.directory / "postgres.log"

    @property
    def password(self) -> str:
        """Asked for over TCP only. The socket is guarded by the permissions of its directory."""
        return read_line(self.directory / "password") or ""

    @property
    def label(self) -> str:
        """Names this very directory: it follows a rename, and a copy gets another."""
        status = self.data.stat()
        return f"requal-{status.st_dev:x}-{status.st_ino:x}-db"

    def postmaster_file(self) -> list[str]:
        """The lines of postmaster.pid: pid, data, start time, port, socket, address, memory and status."""
        return [line.strip() for line in (read_line(self.data / "postmaster.pid") or "").splitlines()]

    def make_private(self) -> None:
        self.check_owner()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.directory.chmod(0o700)

    def check_owner(self) -> None:
        """One run under `sudo` would otherwise take the files from their owner."""
        if sys.platform == "win32" or not self.directory.exists():
            return
        if (uid := self.directory.stat().st_uid) != os.geteuid():
            raise SetupError(f"{self.directory} belongs to the user with id {uid}. Run Requal as that user.")

    def check_version(self) -> None:
        version = read_line(self.data / "PG_VERSION")
        if version is None:
            raise SetupError(
                f"{self.data} is not a Postgres data directory. Move it away, and restore a backup."
            )
        if version != str(MAJOR_VERSION):
            raise SetupError(
                f"{self.data} holds data of Postgres {version}, but this Requal embeds Postgres "
                f"{MAJOR_VERSION}. Run `requal backup` with the Requal that wrote it, then `requal restore` "
                "into a new directory."
            )

    def create(self, programs: Programs, options: Mapping[str, str]) -> None:
        """Build the cluster under another name and rename it, so that a crash leaves all of it or none."""
        for abandoned in self.directory.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A new name each time: the initdb of a killed predecessor may still be writing to its own.
        draft = self.directory / f"draft-{secrets.token_hex(4)}"
        draft.mkdir(mode=0o700)
        if programs.account:
            programs.account.take(draft)
        write_private(self.directory / "password", secrets.token_hex(24))
        _initialise(programs, draft, self.password, durable=options.get("fsync") != "off")
        draft.rename(self.data)
        sync_directory(self.directory)


def _initialise(programs: Programs, draft: Path, password: str, *, durable: bool) -> None:
    data = ("-D", programs.name_of(draft))
    programs.run(
        "initdb",
        *data,
        f"--username={SUPERUSER}",
        "--encoding=UTF8",
        "--locale=C",
        "--auth-local=trust",
        "--auth-host=reject",
        "--no-sync",
        cwd=draft,
    )
    statements = (
        f"CREATE ROLE {ROLE} LOGIN CREATEDB PASSWORD '{password}'\nCREATE DATABASE {DATABASE} OWNER {ROLE}\n"
    )
    quietly = ("-c", "exit_on_error=on", "-c", "log_min_error_statement=panic")
    programs.run("postgres", "--single", "-F", *data, *quietly, "postgres", cwd=draft, stdin=statements)
    (draft / "pg_hba.conf").write_text(
        "local all all trust\nlocal replication all trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
    )
    if durable:
        programs.run("initdb", "--sync-only", *data, cwd=draft)

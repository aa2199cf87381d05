"""Who runs Postgres when Requal runs as root, which Postgres refuses to be.

It runs under a numeric id that no account has. That adds no system user, and unlike `nobody` the id is
shared with no daemon that could signal Postgres or read its files through /proc.
"""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from requal.server.errors import SetupError

# Outside the ranges that useradd and systemd hand out, and inside the one that rootless containers map.
_SPARE_IDS = range(65520, 65532)

# A process keeps the working directory that root gave it, even below a directory that it may not search.
# Naming the data this way lets it live in a private home whose permissions stay as they are.
WORKING_DIRECTORY = Path("/proc/self/cwd")


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    def take(self, directory: Path) -> None:
        """Become the owner of a tree. The top goes last, so that an interrupted change is done again."""
        if directory.stat().st_uid == self.uid:
            return
        for _, directories, files, parent in os.fwalk(directory):
            for name in directories + files:
                os.chown(name, self.uid, self.gid, dir_fd=parent, follow_symlinks=False)
        os.chown(directory, self.uid, self.gid)


def for_server() -> Account | None:
    """The account that runs the database, or None when that is the present user."""
    if sys.platform == "win32" or os.geteuid() != 0:
        return None
    import grp
    import pwd

    if not WORKING_DIRECTORY.exists():
        raise SetupError("As root, the embedded database needs Linux's /proc. Run Requal as a normal user.")
    for number in _SPARE_IDS:
        try:
            pwd.getpwuid(number)
        except KeyError:
            try:
                grp.getgrgid(number)
            except KeyError:
                return Account(number, number)
    raise SetupError("There is no spare user id for the embedded database. Run Requal as a normal user.")


def for_initdb() -> Account | None:
    """`initdb` insists on an account with a name, so root lends it `nobody` while there is no data yet."""
    if for_server() is None:
        return None
    import pwd

    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        raise SetupError(
            "As root, creating the embedded database needs the account `nobody`. Run Requal as a normal user."
        ) from None
    return Account(nobody.pw_uid, nobody.pw_gid)

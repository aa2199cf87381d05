"""The principals that a first start creates, and the files that hold their tokens."""

import re
from pathlib import Path

from requal.contract.states import Role
from requal.contract.tokens import new_token
from requal.server.data_directory import DataDirectory
from requal.server.errors import SetupError
from requal.server.files import exclusive, read_line, write_private
from requal.server.replica import Replica
from requal.server.settings import Settings

# What an Authorization header can carry unchanged.
_TOKEN = re.compile(r"[!-~]{16,256}")
_TOKEN_RULE = "must be 16 to 256 ASCII characters, with no white space"
_WAIT_SECONDS = 30


def given_admin_token(settings: Settings) -> str | None:
    token = settings.admin_token.get_secret_value() if settings.admin_token else None
    if token is not None and not _TOKEN.fullmatch(token):
        raise SetupError(f"REQUAL_ADMIN_TOKEN {_TOKEN_RULE}.")
    return token


async def ensure(replica: Replica, settings: Settings, directory: DataDirectory) -> list[str]:
    """Create what is missing, and return lines that say where the tokens are."""
    if token := given_admin_token(settings):
        created = await replica.ensure_principal("admin", ["admin"], token)
        admin = (
            "REQUAL_ADMIN_TOKEN"
            if created
            else "as set at the first start (REQUAL_ADMIN_TOKEN counts only then)"
        )
    else:
        admin = await _ensure_with_file(replica, "admin", "admin", directory, directory.admin_token)
    lines = [f"Admin token:  {admin}"]
    if settings.database_url is None:
        worker = await _ensure_with_file(replica, "local-worker", "worker", directory, directory.worker_token)
        lines.append(f"Worker token: {worker}")
    return lines


async def _ensure_with_file(
    replica: Replica, name: str, role: Role, directory: DataDirectory, file: Path
) -> str:
    """The file comes first, so that a crash at any point leaves no token that only the database knows."""
    directory.create()
    # Replicas may share the directory, and one must not remove a token that another has just put to use.
    busy = f"Another Requal process is stuck writing {file}."
    with exclusive(directory.path / "tokens.lock", busy, wait_seconds=_WAIT_SECONDS):
        if token := read_line(file):
            if not _TOKEN.fullmatch(token):
                raise SetupError(f"The token in {file} {_TOKEN_RULE}. Correct the file, or remove it.")
            if await replica.ensure_principal(name, [role], token):
                write_private(file, token)  # Whoever put it there may have left it readable.
            return str(file)
        token = new_token()
        write_private(file, token)
        if await replica.ensure_principal(name, [role], token):
            return str(file)
        file.unlink()
        return f"as set at the first start (there is no {file})"

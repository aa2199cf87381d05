"""The session that `requal login` keeps. Only an operator's commands use it: no worker, and no library."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from requal.contract import locations


class Login(NamedTuple):
    url: str
    token: str


def save(login: Login) -> None:
    _file().parent.mkdir(0o700, parents=True, exist_ok=True)
    forget()
    _file().touch(0o600)
    _file().write_text(json.dumps(login._asdict()))


def forget() -> None:
    _file().unlink(missing_ok=True)


def saved() -> Login | None:
    try:
        return Login(**json.loads(_file().read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def in_use(url: str | None) -> Login | None:
    """REQUAL_TOKEN comes first, and the session goes to no server but its own."""
    from requal.client.endpoints import setting

    url = setting(url, "REQUAL_URL")
    if os.environ.get("REQUAL_TOKEN", "").strip() or not (login := saved()):
        return None
    return login if url is None or url.rstrip("/") == login.url else None


@contextmanager
def explaining_its_end(url: str | None) -> Iterator[None]:
    from requal.contract.errors import Unauthenticated

    try:
        yield
    except Unauthenticated as refused:
        if login := in_use(url):
            refused.problem.detail = f"Your session at {login.url} has ended. Run `requal login`."
        raise


def _file() -> Path:
    return locations.data_dir() / "login"

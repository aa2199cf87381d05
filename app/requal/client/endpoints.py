"""Which server to call, and with which token: arguments, then the environment, then the data directory."""

import ipaddress
import os
import re
from functools import lru_cache
from typing import NamedTuple

import httpx

from requal.client.errors import Unreachable
from requal.contract import locations
from requal.contract.errors import refusal


class Endpoint(NamedTuple):
    url: str
    token: str | None

    def __repr__(self) -> str:
        return f"Endpoint({self.url!r})"


def setting(argument: str | None, variable: str) -> str | None:
    """An empty argument is kept, to be refused later: falling back would act as somebody else."""
    if argument is not None:
        return argument.strip()
    return os.environ.get(variable, "").strip() or None


class Locator:
    """Finds the endpoint when it is first needed, so that a client may be made before its server starts.

    It knows of one token file only, so a locator for an agent has no way to the admin's token.
    """

    def __init__(self, url: str | None, token: str | None, token_file: str | None = None) -> None:
        self._url = None if url is None else _checked_url(url)
        self.given_token = None if token is None else _checked_token(token)
        self._token_file = token_file
        self._found: Endpoint | None = None

    def with_token(self, token: str) -> "Locator":
        return Locator(self._url, token)

    @property
    def url(self) -> str:
        return self._found.url if self._found else self._url or _local_url() or locations.DEFAULT_URL

    @property
    def is_local(self) -> bool:
        return self._url is None or is_loopback(httpx.URL(self._url).host)

    def locate(self) -> Endpoint:
        if self._found:
            return self._found
        if self.given_token is None:
            self._found = self._from_files()
        elif url := self._url or _local_url():
            self._found = Endpoint(url, self.given_token)
        return self._found or Endpoint(locations.DEFAULT_URL, self.given_token)

    def _from_files(self) -> Endpoint:
        """A token from the data directory only ever goes to the URL that stands beside it."""
        local_url = _local_url()
        if self._url is None and local_url is None:
            raise Unreachable(
                f"No Requal server is running on {locations.data_dir()}. "
                "Start one with `requal serve`, or set REQUAL_URL and REQUAL_TOKEN.",
                may_have_arrived=False,
            )
        if local_url is None or (self._url and not _is_same_server(self._url, local_url)):
            raise refusal("unauthenticated", f"There is no token for {self._url}. Set REQUAL_TOKEN.")
        if not (token := self._token_file and _read(self._token_file)):
            where = locations.data_dir() / (self._token_file or "")
            raise refusal("unauthenticated", f"There is no token to read in {where}. Set REQUAL_TOKEN.")
        return Endpoint(local_url, _checked_token(token))


def _read(name: str) -> str | None:
    try:
        return (locations.data_dir() / name).read_text("utf-8-sig", errors="replace").strip() or None
    except OSError:
        return None


def _local_url() -> str | None:
    url = _read(locations.URL_FILE)
    return url and _checked_url(url)


def _is_same_server(url: str, local_url: str) -> bool:
    return local_url in (url, url.replace("://localhost:", f"://{locations.DEFAULT_HOST}:", 1))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=32)  # each attempt gets a locator of its own
def _checked_url(text: str) -> str:
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or url.userinfo or url.query or url.fragment:
        # The text is not quoted, since it may hold a password.
        form = f"look like {locations.DEFAULT_URL}, with no user, password or query"
        raise refusal("invalid_request", f"Requal's URL must {form}. Check REQUAL_URL.")
    return str(url).rstrip("/")


def _checked_token(token: str) -> str:
    if not re.fullmatch("[!-~]+", token):
        raise refusal("unauthenticated", "The token is empty, or holds a character that no token has.")
    return token

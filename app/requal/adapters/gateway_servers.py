"""Connected MCP targets, as an agent's MCP client reaches them. The gateway gates their calls itself."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from requal.adapters.tool_calls import attempt_in
from requal.client.api import Call
from requal.client.bodies import listed, name
from requal.client.endpoints import is_loopback
from requal.client.handles import AttemptHandle
from requal.client.transports import finish
from requal.contract.errors import Refused, refusal

# A client's usual few seconds would end a call while it waits for an approver.
TIMEOUT_SECONDS = 300
_APPROVAL_SECONDS = 60


class Server(NamedTuple):
    url: str
    headers: dict[str, str]


def of(attempt: AttemptHandle[Any], targets: str | Iterable[str]) -> dict[str, Server]:
    """It blocks, to ask Requal about each."""
    found = attempt.environment()
    headers = {"Authorization": f"Bearer {found['REQUAL_TOKEN']}", "Prefer": f"wait={_APPROVAL_SECONDS}"}
    url = found["REQUAL_URL"].rstrip("/")
    servers = {target: Server(url + _checked_path(found, target), headers) for target in listed(targets)}
    if servers and is_loopback(host := urlsplit(url).hostname or ""):
        _exempt_from_proxies(host)
    return servers


def _exempt_from_proxies(host: str) -> None:
    """Or a proxy would get the attempt's token. Only the environment reaches every runtime's MCP client."""
    if not any(each.lower() in ("http_proxy", "https_proxy", "all_proxy") for each in os.environ):
        return
    for variable in ("no_proxy", "NO_PROXY"):
        exempt = os.environ.get(variable) or os.environ.get(variable.swapcase(), "")
        if exempt != "*" and host not in exempt.split(","):
            os.environ[variable] = f"{exempt},{host}".removeprefix(",")


def _checked_path(variables: dict[str, str], target: str) -> str:
    """An MCP client would hide why a misspelt target was refused, or go on without its tools."""
    path = f"/gateway/{name(target, 'target')}"
    try:
        with attempt_in(variables, "") as attempt:
            finish(attempt._api.send(Call("GET", path)))
    except Refused as refused:
        if refused.code == "method_not_allowed":  # an MCP target takes only POST
            return path
        raise
    raise refusal("not_connected", f"The target {target!r} is connected, but is no MCP server.")

"""Connected MCP targets, as an agent's MCP client reaches them. The gateway gates their calls itself."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from requal.adapters.tool_calls import attempt_in
from requal.client.api import Call
from requal.client.bodies import listed, name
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
    return {target: Server(url + _checked_path(found, target), headers) for target in listed(targets)}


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

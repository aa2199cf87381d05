"""Connected MCP targets, as an agent's MCP client reaches them. The gateway gates their calls itself."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from requal.client.bodies import listed, name
from requal.client.handles import AttemptHandle

# A client's usual few seconds would end a call while it waits for an approver.
TIMEOUT_SECONDS = 300
_APPROVAL_SECONDS = 60


class Server(NamedTuple):
    url: str
    headers: dict[str, str]


def of(attempt: AttemptHandle[Any], targets: str | Iterable[str]) -> dict[str, Server]:
    found = attempt.environment()
    headers = {"Authorization": f"Bearer {found['REQUAL_TOKEN']}", "Prefer": f"wait={_APPROVAL_SECONDS}"}
    door = f"{found['REQUAL_URL'].rstrip('/')}/gateway"
    return {target: Server(f"{door}/{name(target, 'target')}", headers) for target in listed(targets)}

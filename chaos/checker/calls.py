"""Exchanges as single calls, so that an item of a batch reads like the request that it stands for."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from chaos.checker.evidence import Exchange, Json

_BATCHES = {
    "/v1/batch/heartbeats": ("attempts/heartbeat", "attempt_id"),
    "/v1/batch/reports": ("attempts/report", "attempt_id"),
    "/v1/batch/reviews": ("tasks/reviews", "task_id"),
    "/v1/batch/recoveries": ("tasks/recover", "task_id"),
    "/v1/batch/stops": ("tasks/stop", "task_id"),
}
_LISTS = {
    "/v1/claims": ("claim", "assignments"),
    "/v1/tasks/batch": ("create", "tasks"),
    "/v1/events": ("feed", "items"),
}


class Call(NamedTuple):
    route: str
    """The path less its id, as in `tasks/stop`; or `claim`, `create`, `child`, `feed` or `gateway`."""
    id: str
    request: Json
    status: int
    answer: Json
    sent: float
    answered: float

    @property
    def ok(self) -> bool:
        return self.status < 300


def calls_of(exchange: Exchange) -> Iterator[Call]:
    sent, answered, method, path, request, status, answer = exchange
    if path in _BATCHES:
        route, id_field = _BATCHES[path]
        for item, result in zip(request["items"], answer.get("items", []), strict=status < 300):
            said = result.get("answer") or result["problem"]
            item_status = said["status"] if result.get("problem") else status
            yield Call(route, item[id_field], item, item_status, said, sent, answered)
    elif path in _LISTS:
        route, list_field = _LISTS[path]
        for item in answer.get(list_field, []):
            yield Call(route, "", request, status, item, sent, answered)
    elif path.startswith("/gateway/"):
        yield Call("gateway", "", *_at_a_door(request, status, answer), sent, answered)
    elif path.startswith("/v1/attempts/") and path.endswith("/tasks") and status < 300:
        for child in answer["tasks"]:
            yield Call("child", path.split("/")[3], request, status, child, sent, answered)
    else:
        noun, id_, verb = [*path.removeprefix("/v1/").split("/"), "", ""][:3]
        route = f"{noun}/{verb or ('read' if method == 'GET' else 'write')}"
        yield Call(route, id_, request, status, answer, sent, answered)


def _at_a_door(request: Json, status: int, answer: Json) -> tuple[Json, int, Json]:
    """A tool's call reads like the HTTP request for the same payment."""
    if "jsonrpc" not in request or status >= 300:
        return request, status, answer
    result = answer.get("result", {"isError": True})
    said = {} if result.get("isError") else json.loads(result["content"][0]["text"])
    return request["params"]["arguments"]["body"], status if said else 409, said

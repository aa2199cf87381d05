"""The one way by which every call reaches the server: credentials, retries, and answers read or raised."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import httpx
from pydantic import ValidationError

from requal import __version__
from requal.client.bodies import encoded
from requal.client.endpoints import Endpoint, Locator
from requal.client.errors import Unreachable
from requal.client.retries import NEVER_SENT, TRANSIENT_STATUSES, Backoff, retry_after
from requal.client.transports import Sink, Transport
from requal.contract._headers import WORKSPACE_CREATED
from requal.contract.base import Answer, Request
from requal.contract.errors import RequalError, error_for
from requal.contract.problems import BatchAnswer, ItemAnswer, Problem

A = TypeVar("A", bound=Answer)

log = logging.getLogger("requal.client")

# Marks the client's own requests, which are no part of an effect that happens to be running.
OWN_REQUEST = "requal.own"
CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: Request | None = None
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    wait_seconds: float = 0
    """How long the server may hold the request on purpose."""
    repeatable: bool = True
    """If not, it is tried again only while it is certain never to have left."""
    probe: bool = False
    """It needs no token, and a 503 is its answer."""
    sink: Sink | None = None
    """Takes a successful answer as it arrives."""


class Reply(NamedTuple):
    url: str
    status: int
    content: bytes

    def answer(self, model: type[A]) -> A:
        try:
            return model.model_validate_json(self.content, extra="allow")
        except ValidationError as error:
            raise self._foreign() from error

    def refusal(self) -> RequalError:
        try:
            return error_for(Problem.model_validate_json(self.content, extra="allow"))
        except ValidationError:
            return self._foreign()

    def _foreign(self) -> Unreachable:
        return Unreachable(
            f"{self.url} answered {self.status}, but not as Requal {__version__} does. "
            "Check the URL, any proxy in between, and the server's version."
        )


@dataclass(frozen=True)
class Api:
    transport: Transport
    blocking: bool
    """Whether methods return their results, rather than coroutines."""
    locator: Locator
    agent_locator: Locator
    workspace: str
    timeout: float
    retry_seconds: float

    @property
    def common_headers(self) -> dict[str, str]:
        return {"User-Agent": f"requal/{__version__}", "Requal-Workspace": self.workspace}

    def for_agent(self) -> "Api":
        return replace(self, locator=self.agent_locator)

    def with_token(self, token: str) -> "Api":
        locator = self.agent_locator.with_token(token)
        return replace(self, locator=locator, agent_locator=locator)

    def with_options(self, timeout: float | None, retry_seconds: float | None) -> "Api":
        return replace(
            self,
            timeout=self.timeout if timeout is None else timeout,
            retry_seconds=self.retry_seconds if retry_seconds is None else retry_seconds,
        )

    def awaited(self) -> "Api":
        """For logic that is built of other methods, which it awaits in both kinds of client."""
        return replace(self, blocking=False)

    async def get(self, path: str, answer: type[A], **query: Any) -> A:
        wait_seconds = query.get("wait_seconds") or 0
        return await self.call(Call("GET", path, query=query, wait_seconds=wait_seconds), answer)

    async def post(self, path: str, body: Request, answer: type[A]) -> A:
        return await self.call(Call("POST", path, body), answer)

    async def post_each(self, path: str, batch: Request, answer: type[BatchAnswer[A]]) -> list[ItemAnswer[A]]:
        """An item is sent again for whatever a request would be, in a new batch of only such items."""
        items, backoff = dict(batch)["items"], Backoff(self.retry_seconds)
        answers = (await self.post(path, batch, answer)).items
        while True:
            due = [
                n for n, one in enumerate(answers) if one.problem and one.problem.status in TRANSIENT_STATUSES
            ]
            if not due or (pause := backoff.next_pause()) is None:
                return answers
            await self.transport.sleep(pause)
            again = await self.post(path, batch.model_copy(update={"items": [items[n] for n in due]}), answer)
            for n, one in zip(due, again.items, strict=True):
                answers[n] = one

    async def put(self, path: str, body: Request, answer: type[A]) -> A:
        return await self.call(Call("PUT", path, body), answer)

    async def delete(self, path: str, answer: type[A]) -> A:
        # Repeating one that had worked would report that there is nothing to delete.
        return await self.call(Call("DELETE", path, repeatable=False), answer)

    async def call(self, call: Call, answer: type[A]) -> A:
        return self._reply(await self.send(call)).answer(answer)

    async def send(self, call: Call) -> httpx.Response:
        content = None if call.body is None else encoded(call.body)
        headers = self._headers(call)
        backoff = Backoff(self.retry_seconds)
        arrived = False
        while True:
            failure: RequalError
            try:
                response = await self._exchange(call, content, headers)
            except Unreachable as error:
                arrived = error.may_have_arrived = arrived or error.may_have_arrived
                failure, at_least = error, 0.0
            else:
                if WORKSPACE_CREATED in response.headers:
                    log.warning("Requal made a new workspace, %r.", self.workspace)
                if response.is_success or (call.probe and response.status_code == 503):
                    return response
                arrived, failure, at_least = True, self._reply(response).refusal(), retry_after(response)
                if response.status_code not in TRANSIENT_STATUSES:
                    raise failure
            pause = backoff.next_pause(at_least)
            if pause is None or (arrived and not call.repeatable):
                raise failure
            await self.transport.sleep(pause)

    def _headers(self, call: Call) -> dict[str, str]:
        headers = {**self.common_headers, **call.headers}
        if call.body is not None:
            headers["Content-Type"] = "application/json"
        if call.method == "POST" and call.repeatable:
            headers["Idempotency-Key"] = uuid.uuid4().hex
        return headers

    async def _exchange(self, call: Call, content: bytes | None, headers: dict[str, str]) -> httpx.Response:
        url, token = Endpoint(self.locator.url, None) if call.probe else self.locator.locate()
        request = self.transport.http.build_request(
            call.method,
            url + call.path,
            params={name: value for name, value in call.query.items() if value is not None} or None,
            content=content,
            headers={**headers, "Authorization": f"Bearer {token}"} if token else headers,
            timeout=httpx.Timeout(
                self.timeout,
                connect=min(self.timeout, CONNECT_SECONDS),
                read=self.timeout + call.wait_seconds,
            ),
            extensions={OWN_REQUEST: True},
        )
        try:
            return await self.transport.send(request, call.sink)
        except NEVER_SENT as error:
            raise never_sent(url, error) from error
        except httpx.RequestError as error:
            raise unanswered(url, error) from error

    def _reply(self, response: httpx.Response) -> Reply:
        return Reply(self.locator.url, response.status_code, response.content)


def never_sent(url: str, error: Exception) -> Unreachable:
    message = f"Cannot reach Requal at {url} ({_cause(error)}). Check that it is running there."
    return Unreachable(message, may_have_arrived=False)


def unanswered(url: str, error: Exception) -> Unreachable:
    return Unreachable(f"No whole answer came from Requal at {url} ({_cause(error)}).")


def _cause(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__

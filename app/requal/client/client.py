"""`Client` and `AsyncClient`: the same resources, on a blocking transport or an async one."""

import copy
from typing import Self

import httpx

from requal.client.api import Api, Call
from requal.client.bodies import name
from requal.client.endpoints import Locator, setting
from requal.client.modes import Async, M, Resource, Sync, method
from requal.client.resources.attempts import Attempts
from requal.client.resources.channels import Channels
from requal.client.resources.config import Configs
from requal.client.resources.decisions import Decisions
from requal.client.resources.deliveries import Deliveries
from requal.client.resources.events import Events
from requal.client.resources.grants import Grants
from requal.client.resources.incidents import Incidents
from requal.client.resources.operations import Operations
from requal.client.resources.policies import Policies
from requal.client.resources.principals import Principals, Tokens
from requal.client.resources.pushes import PushWorkers
from requal.client.resources.questions import Questions
from requal.client.resources.recoveries import Recoveries
from requal.client.resources.reports import Reports
from requal.client.resources.schedules import Schedules
from requal.client.resources.secrets import Secrets
from requal.client.resources.targets import Targets
from requal.client.resources.tasks import Tasks
from requal.client.resources.workspaces import Queues, Restorations, Workers, Workspaces
from requal.client.transports import AsyncTransport, BlockingTransport, Transport
from requal.contract import locations
from requal.contract.base import DEFAULT
from requal.contract.health import Health
from requal.contract.inbox import Inbox
from requal.contract.principals import Identity
from requal.contract.summary import Summary


class BaseClient(Resource[M]):
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        workspace: str | None = None,
        *,
        agent: bool = False,
        timeout: float = 30,
        retry_seconds: float = 15,
        http: httpx.Client | httpx.AsyncClient | None = None,
    ) -> None:
        """What is not given comes from REQUAL_URL, REQUAL_TOKEN and REQUAL_WORKSPACE, then the local server.

        With no token, a local server's `worker-token` serves for an agent's work and its `admin-token` for
        the rest. A client made with `agent=True` never reads `admin-token`.

        `timeout` bounds each wait on the network, and `retry_seconds` the retries after a first failure.
        `http` is an httpx client of your own, for client certificates and the like; you close it.
        """
        url, token = setting(url, "REQUAL_URL"), setting(token, "REQUAL_TOKEN")
        workspace = setting(workspace, "REQUAL_WORKSPACE")
        workspace = DEFAULT if workspace is None else name(workspace, "workspace")
        agent_locator = Locator(url, token, locations.WORKER_TOKEN_FILE)
        locator = agent_locator if agent else Locator(url, token, locations.ADMIN_TOKEN_FILE)
        transport = self._open(http, locator)
        self._owns_http = http is None
        self._attach(
            Api(transport, transport.blocking, locator, agent_locator, workspace, timeout, retry_seconds)
        )

    def _attach(self, api: Api) -> None:
        self._api = api
        self.attempts = Attempts[M](api)
        self.channels = Channels[M](api)
        self.config = Configs[M](api)
        self.decisions = Decisions[M](api)
        self.deliveries = Deliveries[M](api)
        self.events = Events[M](api)
        self.grants = Grants[M](api)
        self.incidents = Incidents[M](api)
        self.operations = Operations[M](api)
        self.policies = Policies[M](api)
        self.principals = Principals[M](api)
        self.push_workers = PushWorkers[M](api)
        self.questions = Questions[M](api)
        self.queues = Queues[M](api)
        self.recoveries = Recoveries[M](api)
        self.reports = Reports[M](api)
        self.restoration = Restorations[M](api)
        self.schedules = Schedules[M](api)
        self.secrets = Secrets[M](api)
        self.targets = Targets[M](api)
        self.tasks = Tasks[M](api)
        self.tokens = Tokens[M](api)
        self.workers = Workers[M](api)
        self.workspaces = Workspaces[M](api)

    def _open(self, http: httpx.Client | httpx.AsyncClient | None, locator: Locator) -> Transport:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r}, workspace={self.workspace!r})"

    @property
    def url(self) -> str:
        return self._api.locator.url

    @property
    def workspace(self) -> str:
        return self._api.workspace

    def with_options(self, *, timeout: float | None = None, retry_seconds: float | None = None) -> Self:
        """A client with other timeouts, on this one's connections. It needs no closing."""
        other = copy.copy(self)
        other._owns_http = False
        other._attach(self._api.with_options(timeout, retry_seconds))
        return other

    @method
    async def health(self) -> Health:
        """Each part of the service. A failing one is an answer, not an error. It needs no token."""
        return await self._api.call(Call("GET", "/health", probe=True), Health)

    @method
    async def live(self) -> Health:
        return await self._api.call(Call("GET", "/health/live", probe=True), Health)

    @method
    async def ready(self) -> Health:
        return await self._api.call(Call("GET", "/health/ready", probe=True), Health)

    @method
    async def me(self) -> Identity:
        return await self._api.get("/v1/me", Identity)

    @method
    async def inbox(self, *, limit: int | None = None) -> Inbox:
        """All that awaits the caller."""
        return await self._api.get("/v1/inbox", Inbox, limit=limit)

    @method
    async def summary(self, *, window_seconds: int | None = None) -> Summary:
        """The last day's runs by outcome, delivery and acceptance together."""
        return await self._api.get("/v1/summary", Summary, window_seconds=window_seconds)

    @method
    async def metrics(self) -> str:
        """In Prometheus's text format."""
        return (await self._api.send(Call("GET", "/metrics"))).text


class Client(BaseClient[Sync]):
    """Requal's API, blocking. Threads may share one."""

    def _open(self, http: httpx.Client | httpx.AsyncClient | None, locator: Locator) -> Transport:
        if isinstance(http, httpx.AsyncClient):
            raise TypeError("Client needs an httpx.Client; an httpx.AsyncClient goes with AsyncClient.")
        self._http = http or BlockingTransport.connect(locator.url, direct=locator.is_local)
        return BlockingTransport(self._http)

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[Async]):
    """Requal's API, for one event loop.

    Calls of `tasks.create`, or of `tasks.review`, that are made at the same moment share one request. Each
    still gets its own answer or refusal.
    """

    def _open(self, http: httpx.Client | httpx.AsyncClient | None, locator: Locator) -> Transport:
        if isinstance(http, httpx.Client):
            raise TypeError("AsyncClient needs an httpx.AsyncClient; an httpx.Client goes with Client.")
        self._http = http or AsyncTransport.connect(locator.url, direct=locator.is_local)
        return AsyncTransport(self._http)

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

"""What an effect's body has sent, which decides whether a failure proves that nothing happened.

A `ConnectError` speaks for one request. If the body did anything else (a redirect, a first step, a task that
is still running), the target may have acted. `permit.http` notes its own requests. A body that brings another
client is observed from outside: httpx's transports are wrapped while it runs, as tracing libraries wrap them,
and Python's audit events tell of other connections and of processes.

What cannot be seen: a connection that was already open, a socket of C code or uvloop, a file, a custom
transport, and a thread that lacks the body's context.
"""

import asyncio
import functools
import gc
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any, cast

import httpx

from requal.client.api import CONNECT_SECONDS, OWN_REQUEST
from requal.client.retries import NEVER_SENT
from requal.contract.errors import RequalError

_TIMEOUT = httpx.Timeout(30, connect=CONNECT_SECONDS)
_OUTWARD_EVENTS = frozenset(
    {
        *("socket.connect", "socket.sendto", "socket.sendmsg", "http.client.send", "smtplib.send"),
        *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"),
    }
)


class Traffic:
    """Of one call of a body. Effects may be nested, and what the inner one sends, the outer one has sent."""

    def __init__(self, *, blocking: bool) -> None:
        self.blocking = blocking
        self.chain: tuple[Traffic, ...] = (*_observed.get(), self)
        self.requests: list[BaseException | None] = []
        """For each one, the error that kept it from leaving, or None if it may have left."""
        self.untraced = False
        """It also did something whose fate cannot be seen from here."""
        self.ended = False

    @property
    def sent(self) -> int:
        return self.requests.count(None)

    def is_only(self, sent: int) -> bool:
        """Whether this many requests left, and nothing else has left or still can."""
        return self.sent == sent and not self.untraced and (self.blocking or not self._has_tasks())

    def _has_tasks(self) -> bool:
        try:
            tasks = asyncio.all_tasks()
        except RuntimeError:  # trio, whose tasks cannot outlive the body
            return False
        # `Task.get_context` needs Python 3.12.
        contexts = (part for part in gc.get_referents(*tasks) if isinstance(part, Context))
        return any(self in context.get(_observed, ()) for context in contexts)


_observed: ContextVar[tuple[Traffic, ...]] = ContextVar("requal_traffic", default=())


@contextmanager
def observing(traffic: Traffic) -> Iterator[None]:
    try:
        with _wrappers.wrapped(), _counting_for(traffic.chain):
            yield
    finally:
        traffic.ended = True


def http_client(headers: dict[str, str], traffic: Traffic | None) -> httpx.Client | httpx.AsyncClient:
    """It keeps no idle connection, so it needs no closing, and never meets one that has gone stale."""
    blocking = traffic.blocking if traffic else asyncio._get_running_loop() is None
    limits = httpx.Limits(max_keepalive_connections=0)
    kind = _Client if blocking else _AsyncClient
    client = kind(headers=headers, timeout=_TIMEOUT, limits=limits, verify=_ssl_context())
    client.traffic = traffic
    return client


_ssl_context = functools.cache(httpx.create_ssl_context)


class _Client(httpx.Client):
    traffic: Traffic | None

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        with _noted(request, _while_running(self.traffic)):
            return super().send(request, **options)


class _AsyncClient(httpx.AsyncClient):
    traffic: Traffic | None

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        with _noted(request, _while_running(self.traffic)):
            return await super().send(request, **options)


def _while_running(traffic: Traffic | None) -> tuple[Traffic, ...]:
    if traffic and traffic.ended:
        raise RequalError("This permit's body has ended, and its outcome is recorded. Nothing was sent.")
    return traffic.chain if traffic else ()


class _Content(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Once a request's content is asked for, its head has left: a later error may be the content's own."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.begun = stream, False

    def __iter__(self) -> Iterator[bytes]:
        self.begun = True
        yield from self.stream

    def __aiter__(self) -> AsyncIterator[bytes]:
        self.begun = True
        return aiter(cast(httpx.AsyncByteStream, self.stream))


@contextmanager
def _noted(request: httpx.Request, chain: tuple[Traffic, ...]) -> Iterator[None]:
    if not chain:
        yield
        return
    chain = () if OWN_REQUEST in request.extensions else chain
    request.stream = content = _Content(request.stream)
    for traffic in chain:
        traffic.requests.append(None)
    try:
        with _counting_for(()):  # the connection that it makes is part of it
            yield
    except NEVER_SENT as error:
        for traffic in () if content.begun else chain:
            traffic.requests.append(error)
            traffic.requests.remove(None)
        raise
    finally:
        request.stream = content.stream


@contextmanager
def _counting_for(chain: tuple[Traffic, ...]) -> Iterator[None]:
    before = _observed.get()
    _observed.set(chain)
    try:
        yield
    finally:
        _observed.set(before)  # not `reset`, which fails when a coroutine is destroyed in another context


def _note_untraced() -> None:
    for traffic in _observed.get():
        traffic.untraced = True


@functools.cache
def _listen_to_audit_events() -> None:
    sys.addaudithook(lambda event, _: _note_untraced() if event in _OUTWARD_EVENTS else None)


class _Wrappers:
    """They are in place only while some body runs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bodies = 0
        self._wrappers: dict[tuple[type, str], Any] = {}

    @contextmanager
    def wrapped(self) -> Iterator[None]:
        with self._lock:
            self._bodies += 1
            self._wrap()
        try:
            yield
        finally:
            with self._lock:
                self._bodies -= 1
                if not self._bodies:
                    self._unwrap()

    def _wrap(self) -> None:
        _listen_to_audit_events()
        methods: list[tuple[type, str, Any]] = [
            (httpx.HTTPTransport, "handle_request", _noting),
            (httpx.AsyncHTTPTransport, "handle_async_request", _noting_async),
            (threading.Thread, "start", _noting_thread),
        ]
        # The OpenAI, Anthropic and MCP SDKs keep its connections open, and using one is no audit event.
        if (httpx2 := sys.modules.get("httpx2")) and hasattr(httpx2, "AsyncHTTPTransport"):
            methods.append((httpx2.HTTPTransport, "handle_request", _untraced))
            methods.append((httpx2.AsyncHTTPTransport, "handle_async_request", _untraced))
        for kind, name, wrap in methods:
            if (method := getattr(kind, name)) is not self._wrappers.get((kind, name)):
                self._wrappers[kind, name] = functools.wraps(method)(wrap(method))
                setattr(kind, name, self._wrappers[kind, name])

    def _unwrap(self) -> None:
        for (kind, name), wrapper in self._wrappers.items():
            if getattr(kind, name) is wrapper:  # else another library has wrapped ours since
                setattr(kind, name, wrapper.__wrapped__)
        self._wrappers.clear()


_wrappers = _Wrappers()


def _noting(send: Any) -> Any:
    def noted(self: httpx.HTTPTransport, request: httpx.Request) -> Any:
        with _noted(request, _observed.get()):
            return send(self, request)

    return noted


def _noting_async(send: Any) -> Any:
    async def noted(self: httpx.AsyncHTTPTransport, request: httpx.Request) -> Any:
        with _noted(request, _observed.get()):
            return await send(self, request)

    return noted


def _noting_thread(start: Any) -> Any:
    def noted(self: threading.Thread) -> Any:
        # An event loop's threads take the body's context with them. Others do not, and so go unobserved.
        for traffic in _observed.get():
            traffic.untraced |= traffic.blocking
        return start(self)

    return noted


def _untraced(send: Any) -> Any:
    def noted(*arguments: Any, **options: Any) -> Any:
        _note_untraced()
        return send(*arguments, **options)

    return noted

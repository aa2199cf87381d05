"""One method for both clients: written as a coroutine, and typed by the client that it is reached through."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast, overload

from requal.client.api import Api
from requal.client.transports import finish


class Sync:
    """The mode of `Client`: a method returns its result."""


class Async:
    """The mode of `AsyncClient`: a method returns a coroutine."""


M = TypeVar("M", bound=Sync | Async)
P = ParamSpec("P")
T_co = TypeVar("T_co", covariant=True)


class Resource(Generic[M]):
    """Anything with methods that call the server."""

    def __init__(self, api: Api) -> None:
        self._api = api


class Method(Protocol[P, T_co]):
    @overload
    def __get__(self, instance: Resource[Sync], owner: Any = None, /) -> Callable[P, T_co]: ...
    @overload
    def __get__(
        self, instance: Resource[Async], owner: Any = None, /
    ) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def method(logic: Callable[Concatenate[Any, P], Coroutine[Any, Any, T_co]]) -> Method[P, T_co]:
    """Marks an `async def` of a `Resource`. It may await its `Api`, and nothing that needs an event loop."""

    @functools.wraps(logic)
    def run(self: Resource[Any], /, *args: P.args, **kwargs: P.kwargs) -> Any:
        coroutine = logic(self, *args, **kwargs)
        return finish(coroutine) if self._api.blocking else coroutine

    return cast(Method[P, T_co], run)

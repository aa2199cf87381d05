"""The ways in which a route or a tool runs a use case for its caller."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

from pydantic import BaseModel

from requal.contract.errors import Refused
from requal.contract.problems import BatchAnswer
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core, UseCase
from requal.services.runtime.work import Item, SetUseCase

P = ParamSpec("P")
B = TypeVar("B")
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class AuthenticatedCall:
    core: Core
    caller: Caller

    async def read(self, use_case: UseCase[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.core.read(self.caller, use_case, *args, **kwargs)

    async def write(self, use_case: UseCase[P, M | Refused], *args: P.args, **kwargs: P.kwargs) -> M:
        return await self.core.write(self.caller, use_case, *args, **kwargs)

    async def one(self, use_case: SetUseCase[B, M], id_: str, body: B) -> M:
        return await self.core.one(use_case, Item(self.caller, id_, body))

    async def each(
        self, use_case: SetUseCase[B, M], items: Iterable[tuple[str, B]], *, retry_whole: bool = False
    ) -> BatchAnswer[M]:
        each = [Item(self.caller, id_, body) for id_, body in items]
        return await self.core.each(use_case, each, retry_whole=retry_whole)

"""What the adapters share whose framework runs an agent as a coroutine, and lets a tool be wrapped."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from requal.adapters.tool_calls import GatedCall, Ran, Replayed, ToolCall, attempt_in
from requal.client.bodies import given
from requal.client.handles import AttemptHandle
from requal.contract.errors import RequalError
from requal.contract.operations import Proposal
from requal.contract.states import SendOutcome

When = Callable[[str, dict[str, Any]], bool]
Classifier = Callable[[Any], SendOutcome | None]

_ADVICE = "Give the adapter's `run` an attempt"
_attempt: ContextVar[AttemptHandle[Any] | None] = ContextVar("requal_attempt", default=None)


@contextmanager
def running_in(attempt: AttemptHandle[Any] | None) -> Iterator[AttemptHandle[Any]]:
    """The gated tools that are called inside belong to this attempt."""
    with attempt_in(attempt or _attempt.get(), _ADVICE) as found:
        token = _attempt.set(found)
        try:
            yield found
        finally:
            _attempt.reset(token)


@dataclass(frozen=True)
class Gate:
    target: str
    when: When | None
    classifiers: tuple[Classifier | None, ...]
    """Each gets a tool's result or exception. The first to name an outcome decides."""
    wait_seconds: float
    then_yield: bool

    def __post_init__(self) -> None:
        given(Proposal, key="-", target=self.target, action="-")  # or only the model would hear of it

    def covers(self, name: str, arguments: dict[str, Any]) -> bool:
        return self.when is None or self.when(name, arguments)

    async def run(
        self, name: str, arguments: dict[str, Any], shown: Iterable[str], tool: Callable[[], Awaitable[Any]]
    ) -> Ran[Any] | Replayed:
        """The tool's exception comes back as its value, for the framework to handle in its own way."""

        async def execute() -> Any:
            try:
                return await tool()
            except RequalError:
                raise
            except Exception as error:
                return error

        call = ToolCall(self.target, name, arguments, shown)
        with running_in(None) as attempt:
            return await GatedCall(attempt, call, self._outcome_of, self.wait_seconds, self.then_yield).arun(
                execute
            )

    def _outcome_of(self, value: Any) -> tuple[SendOutcome, Any]:
        named = next(filter(None, (classify(value) for classify in self.classifiers if classify)), None)
        if isinstance(value, Exception):
            return named or "unknown", f"{type(value).__name__}: {value}"
        return named or "succeeded", to_jsonable_python(value, fallback=str, bytes_mode="base64")

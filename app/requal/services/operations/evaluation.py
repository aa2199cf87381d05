"""Running expressions so that neither many of them nor a slow one holds up other requests."""

import asyncio
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from requal.contract import limits
from requal.contract.documents import canonical
from requal.rules import expressions
from requal.rules.expressions import ExpressionError, Language

_TURN_SECONDS = 0.002
# Over less data than this, an expression takes less time than handing it to a thread would.
_SMALL_CHARS = 16 * limits.KIB
_SMALL_CHARS_TO_LOOP = limits.KIB
# CEL runs without the GIL. These threads are its own, so that it cannot keep a name from being resolved.
_threads = ThreadPoolExecutor(4, "cel")


class Evaluation:
    """Any number of expressions over one set of values. They share one allowance of time."""

    def __init__(self, language: Language, values: Mapping[str, Any]) -> None:
        self._language, self._values, self._bound = language, values, language.bind(values)
        self._sizes: dict[str, int] = {}
        self._seconds_left = float(limits.EXPRESSION_SECONDS)
        self._turn_ends = time.monotonic() + _TURN_SECONDS

    @property
    def is_out_of_time(self) -> bool:
        return self._seconds_left <= 0

    async def test(self, source: str) -> bool:
        if not isinstance(value := await self.value(source), bool):
            raise ExpressionError("it gives neither true nor false")
        return value

    async def value(self, source: str) -> Any:
        """Raises `ExpressionError` if there is none."""
        if self.is_out_of_time:
            raise _out_of_time()
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN_SECONDS
        expression = self._language.compile(source)
        size = sum(map(self._size, expression.may_read))
        is_small = size <= (_SMALL_CHARS_TO_LOOP if expression.may_loop else _SMALL_CHARS)
        # Time that a busy machine gave to others is not this request's, where that can be told.
        clock = time.thread_time if is_small else time.monotonic
        started = clock()
        try:
            if is_small:
                return expressions.run(expression, self._bound)
            running = _threads.submit(expressions.run, expression, self._bound)
            return await asyncio.wait_for(asyncio.wrap_future(running), self._seconds_left)
        except TimeoutError:
            self._seconds_left = 0
            raise _out_of_time() from None
        finally:
            self._seconds_left -= clock() - started

    def _size(self, name: str) -> int:
        if name not in self._sizes:
            text = canonical(self._values.get(name))
            if r"\u0000" in text.replace(r"\\", ""):  # CEL would see the text only up to there
                raise ExpressionError(f"{name} holds U+0000")
            self._sizes[name] = len(text)
        return self._sizes[name]


def _out_of_time() -> ExpressionError:
    return ExpressionError(f"the expressions took more than the {limits.EXPRESSION_SECONDS} s that they may")

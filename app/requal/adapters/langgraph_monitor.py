"""A LangGraph run's model calls and tool results, as an attempt's progress, log and usage."""

import threading
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler

from requal.adapters import endings
from requal.adapters.activity import Activity, entry
from requal.adapters.tool_calls import attempt_in
from requal.client.handles import AttemptHandle
from requal.contract.usage import Usage


class Monitor(BaseCallbackHandler):
    """For a run's `callbacks`. Once the work must end, it raises before the next model call.

    It also keeps a graph that ends with a call unsent from counting as a success.
    """

    raise_error = True

    def __init__(self, attempt: AttemptHandle[Any] | None = None) -> None:
        """Without an attempt, it is the one in REQUAL_TOKEN."""
        with attempt_in(attempt, "Give the `Monitor` an attempt") as found:
            self._activity = Activity(found)
        self._totals = Usage()
        self._lock = threading.Lock()

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        self._activity.check()

    on_chat_model_start = on_llm_start

    def on_llm_end(self, response: Any, **_: Any) -> None:
        for first, *_others in filter(None, response.generations):  # each choice repeats the call's usage
            message = getattr(first, "message", None)
            calls = [
                entry(f"call {call['name']}", call["args"]) for call in getattr(message, "tool_calls", ())
            ]
            used = getattr(message, "usage_metadata", None) or {}
            with self._lock:
                self._totals = Usage(**{name: sum_ + used.get(name, 0) for name, sum_ in self._totals})
                self._activity.record(
                    [entry("model", first.text), *calls] if first.text else calls, self._totals
                )

    def on_chain_end(self, *_: Any, parent_run_id: UUID | None = None, **__: Any) -> None:
        if parent_run_id is None:
            endings.conclude(self._activity.attempt)

    def on_tool_end(self, output: Any, *, name: str = "tool", **_: Any) -> None:
        self._activity.record([entry(f"result {name}", getattr(output, "content", output))])

    def on_tool_error(self, error: BaseException, **_: Any) -> None:
        self._activity.record([entry("error", f"{type(error).__name__}: {error}")])

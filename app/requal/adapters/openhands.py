"""Gates the tool calls of an OpenHands conversation, in this process or on an agent server.

The gate sits in the tool's executor, since OpenHands' own hooks fail open, and do not fire again when a
reloaded conversation runs an action for the second time.
"""

import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from requal.adapters import endings, gateway_servers, openhands_events
from requal.adapters.activity import Activity
from requal.adapters.tool_calls import (
    Blocked,
    GatedCall,
    Ran,
    Replayed,
    ToolCall,
    attempt_in,
    current_permit,
    footnote,
    key_in_footnote,
    missing_extra,
)
from requal.client.handles import Attempt
from requal.contract.base import Label
from requal.contract.errors import RequalError
from requal.contract.states import SendOutcome
from requal.contract.usage import Usage
from requal.rules.sends import after_exit

try:
    from openhands.sdk import Action, Observation, TextContent, Tool, ToolDefinition
    from openhands.sdk.conversation import (
        BaseConversation,
        ConversationExecutionStatus,
        ConversationState,
        LocalConversation,
    )
    from openhands.sdk.event import ObservationEvent
    from openhands.sdk.mcp.config import MCPServer
    from openhands.sdk.tool import ToolExecutor, register_tool, resolve_tool
except ImportError as error:
    raise missing_extra("openhands") from error

__all__ = ["bind", "current_permit", "gated", "mcp_config", "run"]

# A secret, because OpenHands keeps those out of its logs and carries them to an agent server.
_ATTEMPT_SECRET = "REQUAL_ATTEMPT"
# They say how long to watch a command, and in which shell. A model that retries often changes them.
_TERMINAL_OPTIONS = {"timeout", "reset"}
_RECORD_SECONDS = 0.5


@dataclass
class _Run:
    attempt: Attempt
    halted_by: RequalError | None = None


# The conversations that `run` is running, by id.
_runs: dict[UUID, _Run] = {}


def gated(
    tool: Tool,
    *,
    target: str,
    match: str | Iterable[str] = (),
    errors: SendOutcome = "unknown",
    wait_seconds: float = 60,
    then_yield: bool = True,
) -> Tool:
    """Give this to the agent in place of `tool`. Each call becomes an operation on `target`.

    With `match`, only calls in which one of these regular expressions finds some text argument are gated.
    `errors` is what an observation with `is_error` says of the effect. With no decision after `wait_seconds`
    the conversation pauses, and with `then_yield` the task is handed back.

    A non-zero exit code is `failed`. A command that still runs, or that was cut off, is `unknown`. The
    conversation's secrets are masked in arguments and results.
    """
    patterns = [match] if isinstance(match, str) else list(match)
    options = _Options.model_validate(
        {
            "target": target,
            "match": patterns,
            "errors": errors,
            "wait_seconds": wait_seconds,
            "then_yield": then_yield,
        }
    )
    params = {"tool": tool.model_dump(mode="json"), **options.model_dump(mode="json")}
    return Tool(name=RequalGateTool.name, params=params)


def run(conversation: LocalConversation, attempt: Attempt) -> None:
    """Run a local conversation in this attempt, which gets its log and usage.

    If the gate paused it, raise why: `Yielded`, for one. That is also raised if the model gave up on a
    gateway call that awaits a person.
    """
    if not isinstance(conversation, LocalConversation):
        raise TypeError("A conversation on an agent server needs `bind`, and the probe's `watch`.")
    current = _runs[conversation.id] = _Run(attempt)
    try:
        with _recording(conversation, attempt):
            conversation.run()
    finally:
        del _runs[conversation.id]
    if current.halted_by:
        raise current.halted_by
    if conversation.state.execution_status == ConversationExecutionStatus.FINISHED:
        endings.conclude(attempt)


def bind(conversation: BaseConversation, attempt: Attempt) -> None:
    """Give the attempt to a conversation that `run` does not run, as on an agent server. Once an attempt."""
    conversation.update_secrets({_ATTEMPT_SECRET: json.dumps(attempt.environment())})
    events = conversation.state.events
    start = openhands_events.Start(_totals(conversation), events[-1].id if len(events) else None)
    openhands_events.starts.setdefault(attempt, {})[str(conversation.id)] = start


def mcp_config(attempt: Attempt | None, *targets: str) -> dict[str, MCPServer]:
    """These connected MCP targets, for an agent that works in this attempt.

    It holds the attempt's token, so on an agent server each attempt needs a new conversation.
    """
    with attempt_in(attempt, "Give `mcp_config` an attempt") as found:
        servers = gateway_servers.of(found, targets)
    return {
        target: MCPServer(url=server.url, headers=server.headers, transport="http")
        for target, server in servers.items()
    }


@contextmanager
def _recording(conversation: LocalConversation, attempt: Attempt) -> Iterator[None]:
    """From a thread, since a conversation takes callbacks only when it is made."""
    activity, ended = Activity(attempt), threading.Event()
    activity.counted = _totals(conversation)
    events, mask = conversation.state.events, conversation.state.secret_registry.mask_secrets_in_model

    def follow(seen: int) -> None:
        is_last = False
        while not is_last:
            is_last = ended.wait(_RECORD_SECONDS)
            new = [mask(event).model_dump(mode="json") for event in events[seen:]]
            seen += len(new)
            activity.record(openhands_events.entries(new), _totals(conversation), is_step=False)

    thread = threading.Thread(target=follow, args=[len(events)], name="requal-openhands", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _totals(conversation: BaseConversation) -> Usage:
    return openhands_events.totals(conversation.conversation_stats.model_dump(context={"use_snapshot": True}))


class _Options(BaseModel):
    """Plain data, since it is saved with the conversation and sent to an agent server."""

    model_config = ConfigDict(extra="forbid")

    target: Label
    match: list[re.Pattern[str]] = []
    errors: SendOutcome = "unknown"
    wait_seconds: float = Field(default=60, ge=0)
    then_yield: bool = True


class RequalObservation(Observation):
    """A result that Requal had recorded, in place of a second run."""


class RequalGateTool(ToolDefinition[Action, Observation]):
    """Stands in the registry for any gated tool. The model sees that tool's own name and description."""

    user_selectable = False

    @classmethod
    def create(cls, conv_state: ConversationState, tool: dict[str, Any], **options: Any) -> Sequence[Any]:
        settings = _Options(**options)
        return [
            # With no observation type of its own, the tool may answer with ours.
            inner.model_copy(update={"executor": _GatedExecutor(inner, settings), "observation_type": None})
            for inner in resolve_tool(Tool(**tool), conv_state)
        ]


register_tool(RequalGateTool.name, RequalGateTool)


class _GatedExecutor(ToolExecutor[Action, Observation]):
    def __init__(self, tool: ToolDefinition[Any, Any], options: _Options) -> None:
        self._tool = tool
        self._executor = tool.as_executable().executor
        self._options = options

    def __call__(self, action: Action, conversation: LocalConversation | None = None) -> Observation:
        execute: Callable[[], Observation] = partial(self._tool, action, conversation)
        patterns = self._options.match
        if patterns and not any(p.search(text) for text in _texts(_arguments(action)) for p in patterns):
            return execute()
        if conversation is None:
            raise ValueError("A gated tool runs only in a conversation.")
        try:
            return _answer(self._run_gated(action, conversation, execute))
        except Blocked as blocked:
            raise ValueError(str(blocked)) from None  # which OpenHands shows to the model
        except RequalError as error:
            _halt(conversation, error)
            advice = "When the conversation goes on, make the same call again: Requal will not repeat it."
            raise ValueError(f"Requal paused the conversation. {error} {advice}") from None

    def close(self) -> None:
        self._executor.close()

    def interrupt(self) -> None:
        self._executor.interrupt()

    def __getattr__(self, name: str) -> Any:
        """A tool may ask its executor about itself, as the terminal does."""
        return getattr(object.__getattribute__(self, "_executor"), name)

    def _run_gated(
        self, action: Action, conversation: LocalConversation, execute: Callable[[], Observation]
    ) -> Ran[Observation] | Replayed:
        options, state = self._options, conversation.state
        arguments = _arguments(state.secret_registry.mask_secrets_in_model(action))
        if self._tool.name == "terminal":
            arguments = {name: value for name, value in arguments.items() if name not in _TERMINAL_OPTIONS}
        call = ToolCall(options.target, self._tool.name, arguments, _keys_in(state))
        with _attempt(state) as attempt:
            return GatedCall(attempt, call, self._outcome_of, options.wait_seconds, options.then_yield).run(
                execute
            )

    def _outcome_of(self, observation: Observation) -> tuple[SendOutcome, Any]:
        text = "".join(part.text for part in observation.to_llm_content if isinstance(part, TextContent))
        outcome = after_exit(getattr(observation, "exit_code", None) or 0)  # -1 while it still runs
        return self._options.errors if observation.is_error and outcome != "unknown" else outcome, text


def _attempt(state: ConversationState) -> AbstractContextManager[Attempt]:
    if current := _runs.get(state.id):
        return nullcontext(current.attempt)
    secret = state.secret_registry.get_secret_value(_ATTEMPT_SECRET)
    return attempt_in(json.loads(secret) if secret else None, "Use the adapter's `run` or `bind`")


def _arguments(action: Action) -> dict[str, Any]:
    arguments: dict[str, Any] = action.model_dump(mode="json")
    arguments.pop("kind", None)
    return arguments


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for part in (value.values() if isinstance(value, dict) else value) for text in _texts(part)
        ]
    return [value] if isinstance(value, str) else []


def _keys_in(state: ConversationState) -> list[str]:
    observations = [
        event.observation for event in state.active_branch() if isinstance(event, ObservationEvent)
    ]
    endings = [getattr(found.content[-1], "text", "") for found in observations if found.content]
    return list(filter(None, map(key_in_footnote, endings)))


def _answer(result: Ran[Observation] | Replayed) -> Observation:
    if isinstance(result, Replayed):
        recorded = RequalObservation.from_text(result.text_with_notice(), is_error=result.failed)
        return _noted(recorded, result.operation.key)
    note = result.key or result.warning
    return _noted(result.value, note) if note else result.value


def _noted(observation: Observation, note: str) -> Observation:
    content = [*observation.content, TextContent(text=footnote(note))]
    return observation.model_copy(update={"content": content})


def _halt(conversation: LocalConversation, error: RequalError) -> None:
    if current := _runs.get(conversation.id):
        current.halted_by = current.halted_by or error
    # `pause()` would wait for the lock that the running step holds, and the step is waiting for us.
    conversation.state.execution_status = ConversationExecutionStatus.PAUSED

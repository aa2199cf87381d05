"""An OpenHands conversation's events and statistics, as JSON, turned into a log and usage."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from requal.adapters.activity import entry
from requal.client.handles import Attempt
from requal.contract.usage import Usage

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Start:
    """How far a conversation had got before an attempt took it up."""

    usage: Usage = field(default_factory=Usage)
    event_id: str | None = None


# From `bind` to `watch`, which begins only once the conversation runs. By attempt and conversation.
starts: WeakKeyDictionary[Attempt, dict[str, Start]] = WeakKeyDictionary()


def totals(stats: Json) -> Usage:
    models = stats.get("usage_to_metrics", {}).values()
    tokens = [model.get("accumulated_token_usage") or {} for model in models]
    return Usage(
        cost_usd=sum(model.get("accumulated_cost", 0) for model in models),
        input_tokens=sum(each.get("prompt_tokens", 0) for each in tokens),
        output_tokens=sum(each.get("completion_tokens", 0) for each in tokens),
    )


def entries(events: Iterable[Json]) -> Iterator[str]:
    for event in events:
        match event:
            case {"kind": "MessageEvent", "source": "agent", "llm_message": {"content": content}}:
                yield entry("model", _text(content))
            case {"kind": "ActionEvent", "tool_name": tool, "tool_call": {"arguments": arguments}}:
                if thought := _text(event.get("thought") or []):
                    yield entry("model", thought)
                yield entry(f"call {tool}", arguments)
            case {"kind": "ObservationEvent", "tool_name": tool, "observation": {"content": content}}:
                yield entry(f"result {tool}", _text(content))
            case {"kind": "AgentErrorEvent", "tool_name": tool, "error": error}:
                yield entry(f"result {tool}", error)


def _text(content: Iterable[Json]) -> str:
    return "".join(part.get("text", "") for part in content)

"""Turns a conversation on an OpenHands agent server into an attempt's liveness.

The server's `/health` never looks at a conversation, so the probe reads the conversation's own events. It
needs no OpenHands package.
"""

import time
from contextlib import suppress
from itertools import takewhile
from typing import Any
from uuid import UUID

import httpx

from requal.adapters import endings, openhands_events
from requal.adapters.activity import Activity
from requal.client.endpoints import is_loopback
from requal.client.errors import Unreachable
from requal.client.handles import Attempt
from requal.contract.errors import RequalError, Unavailable, refusal
from requal.contract.usage import Usage

__all__ = ["ConversationLost", "watch"]

_NOT_RUNNING = {"finished", "error", "stuck", "paused", "waiting_for_confirmation"}
# The server also logs changes to its own bookkeeping, which prove no work.
_WORK = {"ActionEvent", "ObservationEvent", "MessageEvent", "Condensation", "ACPToolCallEvent"}
# How many to ask for: at first, and if all of those are new.
_LATEST_EVENTS = (10, 100)
# A round makes up to four requests that may hang and one pause, and all of that has to fit inside a lease.
_STEPS_PER_LEASE = 6
_HALT_ROUNDS = 5
_HALT_PAUSE_SECONDS = 1
_NOT_HALTED = "The conversation was interrupted, but was not seen to halt."


class ConversationLost(RequalError):
    """The agent server is gone, or will not show the conversation. Its work may still be running."""


def watch(
    attempt: Attempt,
    url: str,
    conversation_id: UUID | str,
    *,
    api_key: str | None = None,
    interval_seconds: float = 2,
    timeout: float = 10,
) -> str:
    """Heartbeat for a conversation that has been set running, and return its status when it comes to rest.

    The attempt gets the conversation's log and usage: since `bind`, if that was called. If it finishes
    with a call unsent, this raises as the adapter's `run` does.

    Progress is its latest event, so the attempt stalls when they stop or cannot be read. Before it
    raises, as `TaskStopping` or `LeaseLost`, it halts the conversation; if it cannot, `ConversationLost`.
    A halt does not prove that a tool's own processes have ended, and a conversation in a loop counts as
    progressing. Of more than 100 events between two reads, the last 100 are logged.
    """
    lease_seconds = attempt.read_task().lease_seconds
    longest_step = lease_seconds / _STEPS_PER_LEASE
    headers = {"X-Session-API-Key": api_key} if api_key else {}
    timeout, may_use_proxy = min(timeout, longest_step), not is_loopback(httpx.URL(url).host)
    with httpx.Client(base_url=url, headers=headers, timeout=timeout, trust_env=may_use_proxy) as http:
        conversation = _Conversation(http, UUID(str(conversation_id)), lease_seconds)
        try:
            status = _follow(attempt, conversation, min(interval_seconds, longest_step))
        except BaseException as cause:
            if conversation.halt():
                raise
            _report_still_running(attempt)
            if isinstance(cause, ConversationLost):
                raise
            raise ConversationLost(_NOT_HALTED) from cause
    if status == "finished":
        endings.conclude(attempt)
    return status


class _Conversation:
    def __init__(self, http: httpx.Client, id_: UUID, timeout_seconds: float) -> None:
        self.id = str(id_)
        self._http = http
        self._timeout_seconds = timeout_seconds
        self._connected_at = time.monotonic()
        self.connected = True
        self.totals: Usage | None = None
        """As of the last `status`."""

    def status(self) -> str | None:
        found = self._read("")
        self.totals = openhands_events.totals(found["stats"]) if found.get("stats") else None
        return found.get("execution_status")

    def events_after(self, event_id: str | None) -> list[dict[str, Any]]:
        """The latest of them, oldest first. The server's own filter would read the whole conversation."""
        for limit in _LATEST_EVENTS:
            latest = self._read("/events/search", sort_order="TIMESTAMP_DESC", limit=limit).get("items", [])
            new = list(takewhile(lambda event: event["id"] != event_id, latest))
            if len(new) < limit:
                break
        return new[::-1]

    def halt(self) -> bool:
        """Whether it was seen to halt. The answer to an interrupt is no proof of that."""
        with suppress(ConversationLost):
            for _ in range(_HALT_ROUNDS):
                with suppress(httpx.HTTPError):
                    self._http.post(f"/api/conversations/{self.id}/interrupt")
                if self.status() not in (None, "running"):
                    return True
                time.sleep(_HALT_PAUSE_SECONDS)
        return False

    def _read(self, path: str, **query: Any) -> dict[str, Any]:
        """Empty if the server hangs or errs."""
        try:
            response = self._http.get(f"/api/conversations/{self.id}{path}", params=query)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            self._note_absence(error)
            return {}
        except httpx.HTTPError:
            response = None
        self.connected, self._connected_at = True, time.monotonic()
        return {} if response is None else self._document(response)

    def _note_absence(self, error: httpx.HTTPError) -> None:
        self.connected = False
        if time.monotonic() - self._connected_at > self._timeout_seconds:
            raise ConversationLost("The agent server has taken no connection for a whole lease.") from error

    def _document(self, response: httpx.Response) -> dict[str, Any]:
        if response.status_code in (401, 403, 404):
            advice = "Check the URL and the id" if response.status_code == 404 else "Check the API key"
            raise ConversationLost(
                f"The agent server answered {response.status_code} for the conversation {self.id}. {advice}."
            )
        with suppress(ValueError):
            if response.is_success and isinstance(document := response.json(), dict):
                return document
        return {}


def _follow(attempt: Attempt, conversation: _Conversation, pause_seconds: float) -> str:
    sleep = getattr(attempt, "sleep", time.sleep)  # A worker's job wakes, and raises, once it has to end.
    start = openhands_events.starts.get(attempt, {}).get(conversation.id) or openhands_events.Start()
    activity, read_until = Activity(attempt), start.event_id
    activity.counted = start.usage
    previous, event = None, None
    while True:
        status, new = conversation.status(), conversation.events_after(read_until)
        event = next((each["id"] for each in reversed(new) if each.get("kind") in _WORK), event)
        read_until = new[-1]["id"] if new else read_until
        activity.record(openhands_events.entries(new), conversation.totals, is_step=False)
        # A server that is gone earns no heartbeat: the attempt is to read lost, and not stalled.
        if conversation.connected:
            _heartbeat(attempt, conversation.id, event)
        # Seen twice, since just after a start the status may still be that of the run before.
        if status in _NOT_RUNNING and (status, event) == previous:
            return status
        previous = status, event
        sleep(pause_seconds)


def _heartbeat(attempt: Attempt, conversation_id: str, event: str | None) -> None:
    with suppress(Unreachable, Unavailable):  # An outage is sat out. The gate blocks calls meanwhile.
        if attempt.heartbeat(event and {"event": event}, session_id=conversation_id).directive == "stop":
            raise refusal("task_stopping", "The task is being stopped.")


def _report_still_running(attempt: Attempt) -> None:
    """Or a worker would take the end of its handler for the end of the work."""
    with suppress(RequalError):
        if attempt.read_task().state == "stopping":
            attempt.confirm_stop(failed=True, error=_NOT_HALTED)

"""One run of a coding agent: from its events and its hooks' notes to the outcome that they bear out."""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from requal.adapters.coding import journal
from requal.adapters.coding.prompt import is_agents_call
from requal.adapters.coding.runtime import RunState, Runtime, as_event
from requal.client.client import Client
from requal.client.outcomes import Outcome
from requal.contract.errors import RequalError
from requal.contract.operations import Operation
from requal.contract.states import ErrorKind
from requal.worker import Job, Result
from requal.worker.commands import sends_logs

log = logging.getLogger("requal.worker.coding")


class WaitIsOver(Exception):
    """Ends a runtime that can only wait for a person."""


class Ungated(Exception):
    """Ends a runtime that passed the check, and ignores the gate nonetheless."""


@dataclass
class Run:
    job: Job
    client: Client
    runtime: Runtime
    notes: journal.Reader
    attempts: Collection[str]
    """This one, and those that handed the same work back to it."""
    targets: Collection[str]
    approval_seconds: int

    _state: RunState = field(default_factory=RunState)
    _steps: int = 0
    _gate_was_asked: bool = False
    _permitted: dict[str, journal.Note] = field(default_factory=dict)
    """By signature, the calls whose end is still to come."""
    _latest: dict[str, journal.Note] = field(default_factory=dict)
    """By action, what the gate did last. A call that succeeds makes up for one that did not."""
    _held_since: dict[str, float] = field(default_factory=dict)
    """When each operation was first seen to await a person at the gateway."""

    @property
    def has_begun(self) -> bool:
        return bool(self._state.session_id or self._gate_was_asked)

    def read_line(self, line: str) -> None:
        if not (event := as_event(line)):
            return
        self._read_notes()
        self.runtime.read_event(event, self._state)
        self._record_results()
        self._report_steps()
        if self._state.ran_commands and not self._gate_was_asked:
            raise Ungated("The runtime ran a tool without asking the gate, and was ended. See what it did.")
        if self._must_be_ended():
            raise WaitIsOver

    def result(self, exit_code: int, exit_error: str | None) -> Result | None:
        self._read_notes()
        self._record_results()
        operations = self._operations()
        if self._awaited(operations) or self._state.budget_spent:
            return self.hand_back()
        state = self._state
        with suppress(RequalError):  # a short run ends before the worker's own heartbeat names its session
            self.job.heartbeat(session_id=state.session_id)
        output = {"message": state.last_message, "session_id": state.session_id}
        failures: list[tuple[ErrorKind, str | None]] = [
            ("exception", state.error),
            ("exit", exit_error),
            ("exception", None if state.finished else "The agent's turn did not come to its end."),
            *(("refusal", why) for why in self._not_done(operations)),
        ]
        for kind, message in failures:
            if message:
                return Result("failed", output, state.last_message, exit_code, message, kind)
        return Result("succeeded", output, state.last_message, exit_code)

    def hand_back(self) -> Result | None:
        operation_id = self._awaited(self._operations())
        # The next attempt depends on both, and the worker's own heartbeat may not come before it.
        self.job.heartbeat(session_id=self._state.session_id, usage=self._usage())
        self.job.yield_(until_operation=operation_id)
        until = f"operation {operation_id} is decided" if operation_id else "its budget is raised"
        log.info("Handed %s back until %s.", self.job.task.id, until)
        return None

    def _must_be_ended(self) -> bool:
        """Whether the wait for a person is over. A runtime that has deferred a call leaves by itself."""
        is_over = any(note["kind"] == "undecided" for note in self._latest.values())
        if not (is_over or self.targets):
            return False
        operations, now = self._operations(), time.monotonic()
        for operation_id in self._held(operations):
            is_over |= now - self._held_since.setdefault(operation_id, now) >= self.approval_seconds
        # Ending a gated call halfway would leave its outcome unknown.
        return is_over and not self._state.finished and all(each.state != "in_flight" for each in operations)

    def _awaited(self, operations: list[Operation]) -> str | None:
        at_hook = (n["operation"] for n in self._latest.values() if n["kind"] in ("undecided", "deferred"))
        # One that was held may have been approved since, with the agent gone.
        waited = (each.id for each in operations if each.id in self._held_since and each.state == "approved")
        return next(iter([*at_hook, *self._held(operations), *waited]), None)

    def _held(self, operations: list[Operation]) -> list[str]:
        waiting = (each for each in operations if each.state == "awaiting_approval")
        return [
            each.id for each in waiting if each.target in self.targets and each.attempt_id in self.attempts
        ]

    def _not_done(self, operations: list[Operation]) -> Iterator[str]:
        """Every runtime exits with 0 after a push that never happened. Dependants must not start on that."""
        own = (
            each
            for each in operations
            if each.attempt_id in self.attempts and is_agents_call(each, self.targets)
        )
        latest = {(each.target, each.action): each for each in sorted(own, key=lambda o: o.updated_at)}
        for note in self._latest.values():
            if operation := next((each for each in operations if each.id == note["operation"]), None):
                latest[operation.target, operation.action] = operation
            else:
                yield f"`{note['action']}` was blocked. {note['reason']}"
        yield from (_why_not_done(each) for each in latest.values() if each.state != "succeeded")

    def _operations(self) -> list[Operation]:
        return self.client.operations.list(task_id=self.job.task.id).all()

    def _read_notes(self) -> None:
        for note in self.notes.read_new():
            if note["kind"] == "call":
                self._gate_was_asked = True
                if not self._state.transcript and (path := note.get("transcript")):
                    self._state.transcript = journal.Reader(Path(path))
            if "action" in note:
                self._latest[note["action"]] = note
            if note["kind"] == "permitted":
                self._permitted[note["signature"]] = note

    def _record_results(self) -> None:
        while self._state.results:
            self._record(*self._state.results.pop(0))
        for signature, note in list(self._permitted.items()):
            if found := self.runtime.logged_outcome(note):
                self._record(signature, found)

    def _record(self, signature: str, outcome: Outcome) -> None:
        if note := self._permitted.pop(signature, None):
            self.job.record(note["operation"], note["send"], **outcome._asdict())

    def _report_steps(self) -> None:
        """Other events, such as the retries of a model that is away, leave the marker as it is."""
        state = self._state
        if state.steps and sends_logs():
            self.job.log("\n".join(state.steps))
        self._steps += len(state.steps)
        state.steps.clear()
        if usage := self._usage():
            self.job.usage(**usage)
        self.job.progress({"events": self._steps}, session_id=state.session_id)

    def _usage(self) -> dict[str, Any] | None:
        used = self._state.billed.at_least(self._state.estimated)
        return {name: amount for name, amount in asdict(used).items() if amount} or None


def _why_not_done(operation: Operation) -> str:
    state = "unknown" if operation.state == "in_flight" else operation.state  # as it is once this has ended
    why = operation.decision_reason if state == "denied" else operation.error and operation.error.message
    return f"`{operation.action}` did not succeed: its operation is {state}. {why or ''}".rstrip()

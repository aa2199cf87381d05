"""One attempt by a coding agent: from the check of its gate to the outcome that its events bear out."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from requal.adapters.coding import admission, hook, journal, patterns, prompt
from requal.adapters.coding.runtime import RunState, Runtime, as_event
from requal.client.client import Client
from requal.client.outcomes import Outcome
from requal.contract.operations import Operation
from requal.contract.states import ErrorKind, Permission
from requal.worker import Job, Result, run_command

log = logging.getLogger("requal.worker.coding")


@dataclass(frozen=True)
class Launcher:
    runtime: Runtime
    model: str | None = None
    patterns_file: Path | None = None
    approval_seconds: int = admission.WAIT_SECONDS

    def check(self) -> None:
        patterns.load(str(self.patterns_file or ""))
        self.runtime.check()

    def run(self, job: Job) -> Result | None:
        """None if the task was handed back."""
        if job.task.permission not in get_args(Permission):
            error = f"This worker cannot enforce the permission {job.task.permission!r}. Upgrade Requal."
            return Result("failed", error=error, error_kind="refusal")
        with journal.temporary() as notes:
            command, variables = self.runtime.invocation(job.task.permission, self.model)
            run = _Run(job, self.runtime, notes)
            try:
                finished = run_command(
                    job,
                    command,
                    stdin=prompt.compose(job.assignment, _operations(job)),
                    env=variables | self._variables(notes),
                    on_stdout=run.read_line,
                    echo=False,
                )
            except _Undecided:
                return run.hand_back()
            except _Ungated:
                return Result("failed", error=_UNGATED, error_kind="refusal")
            return run.result(finished.exit_code, finished.error)

    def _variables(self, notes: journal.Reader) -> dict[str, str]:
        return {
            journal.VARIABLE: str(notes.path),
            hook.ROOT_VARIABLE: str(Path.cwd()),
            patterns.VARIABLE: str(self.patterns_file or ""),
            admission.WAIT_VARIABLE: str(self.approval_seconds),
            "PWD": str(Path.cwd()),  # OpenCode believes it over its real working directory
        }


_UNGATED = "The runtime ran a command without asking the gate, and was ended. See what that command did."


class _Undecided(Exception):
    """Ends a runtime that can only wait for a person."""


class _Ungated(Exception):
    """Ends a runtime that passed the check, and ignores the gate nonetheless."""


class _Run:
    def __init__(self, job: Job, runtime: Runtime, notes: journal.Reader) -> None:
        self._job, self._runtime, self._notes = job, runtime, notes
        self._state = RunState()
        self._events = 0
        self._gate_was_asked = False
        self._permitted: dict[str, journal.Note] = {}
        """By signature, the calls whose end is still to come."""
        self._latest: dict[str, journal.Note] = {}
        """By action, what the gate did last. A call that succeeds makes up for one that did not."""

    def read_line(self, line: str) -> None:
        if not (event := as_event(line)):
            return
        self._runtime.read_event(event, self._state)
        self._read_notes()
        self._record_results()
        if self._state.ran_commands and not self._gate_was_asked:
            raise _Ungated
        # Ending a gated call halfway would leave its outcome unknown.
        if self._undecided() and not any(each.state == "in_flight" for each in _operations(self._job)):
            raise _Undecided
        self._events += 1
        marker = {"events": self._events, "last": str(event.get("type"))[:100]}
        self._job.progress(marker, session_id=self._state.session_id)

    def result(self, exit_code: int, exit_error: str | None) -> Result | None:
        self._read_notes()
        self._record_results()
        if self._undecided():
            return self.hand_back()
        state, operations = self._state, {each.id: each for each in _operations(self._job)}
        output = {"message": state.last_message, "session_id": state.session_id}
        failures: list[tuple[ErrorKind, str | None]] = [
            ("exception", state.error),
            ("exit", exit_error),
            ("exception", None if state.finished else "The agent's turn did not come to its end."),
            *(("refusal", _why_not_done(note, operations)) for note in self._latest.values()),
        ]
        for kind, message in failures:
            if message:
                return Result("failed", output, state.last_message, exit_code, message, kind)
        return Result("succeeded", output, state.last_message, exit_code)

    def hand_back(self) -> Result | None:
        operation_id = self._undecided()
        self._job.yield_(until_operation=operation_id)
        log.info("Handed %s back until operation %s is decided.", self._job.task.id, operation_id)
        return None

    def _undecided(self) -> str | None:
        return next(
            (note["operation"] for note in self._latest.values() if note["kind"] == "undecided"), None
        )

    def _read_notes(self) -> None:
        for note in self._notes.read_new():
            self._gate_was_asked |= note["kind"] == "call"
            if "action" in note:
                self._latest[note["action"]] = note
            if note["kind"] == "permitted":
                self._permitted[note["signature"]] = note

    def _record_results(self) -> None:
        while self._state.results:
            call, outcome = self._state.results.pop(0)
            self._record(call.signature(), outcome)
        for signature, note in list(self._permitted.items()):
            if found := self._runtime.logged_outcome(note):
                self._record(signature, found)

    def _record(self, signature: str, outcome: Outcome) -> None:
        if note := self._permitted.pop(signature, None):
            self._job.record(note["operation"], note["send"], **outcome._asdict())


def _operations(job: Job) -> list[Operation]:
    found = job.environment()
    with Client(
        found["REQUAL_URL"], found["REQUAL_TOKEN"], found["REQUAL_WORKSPACE"], agent=True, retry_seconds=300
    ) as client:
        return client.operations.list(task_id=job.task.id).all()


def _why_not_done(note: journal.Note, operations: dict[str, Operation]) -> str | None:
    """Both runtimes exit with 0 after a push that never happened. Its dependants must not start on that."""
    operation = operations.get(note["operation"])
    if operation is None:
        return f"`{note['action']}` was blocked. {note['reason']}"
    if operation.state == "succeeded":
        return None
    state = "unknown" if operation.state == "in_flight" else operation.state  # as it is once this has ended
    why = operation.decision_reason if state == "denied" else operation.error and operation.error.message
    return f"`{note['action']}` did not succeed: its operation is {state}. {why or ''}".rstrip()

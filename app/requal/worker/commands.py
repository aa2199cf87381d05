"""A command as the work of an attempt."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from requal.client.bodies import given
from requal.contract.attempts import Heartbeat
from requal.contract.errors import InvalidRequest, RequalError
from requal.contract.tokens import mask_tokens
from requal.worker.children import Child, Launch, NotStarted, Watcher, started
from requal.worker.connection import log
from requal.worker.jobs import Job
from requal.worker.results import Result
from requal.worker.state import Interrupted

_POLL_SECONDS = 0.1
# Of the time that work has to end, the part before SIGKILL.
_GRACE_SHARE = 2 / 3
_LEFTOVER_GRACE_SECONDS = 2
_ERROR_LINE_CHARS = 500


@dataclass(frozen=True)
class Finished:
    """A command that ran to its own end, or could not be started."""

    exit_code: int
    """As a shell gives it: 128 and the number for a signal, 127 for a program that is not there."""
    error: str | None
    """Why it counts as failed: its exit code, or an output that is not JSON or could not be written."""
    tail: str = ""
    """The end of its standard output and error, as they came."""
    output: Any = None
    """What it wrote to REQUAL_OUTPUT_FILE."""
    started: bool = True

    def result(self) -> Result:
        """What the exit code decides."""
        return Result(
            "failed" if self.error else "succeeded",
            output=self.output,
            summary=self.tail.strip() or None,
            exit_code=self.exit_code,
            error=self.error,
            error_kind="exit" if self.exit_code else "exception",
        )


def run_command(
    job: Job,
    argv: Sequence[str],
    *,
    stdin: str | bytes | None = None,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    on_stdout: Watcher | None = None,
    on_stderr: Watcher | None = None,
    echo: bool = True,
    log_stdout: bool = True,
) -> Finished:
    """Run a program under the job's attempt, from a sync handler. Nothing of its group outlives the call.

    `stdin` is by default the assignment, as JSON. `env` adds to the environment. `on_stdout` and `on_stderr`
    get each line, on another thread, and may call `job.progress`; what they raise ends the program, and is
    raised here. `echo` copies its output to ours. Without `log_stdout`, the attempt's log gets only its
    standard error. If the work must end, this ends the program and all that it started, and then raises
    `Interrupted`.
    """
    if isinstance(argv, str) or not argv:
        raise ValueError("argv must be a list that starts with the program.")
    if stdin is None:
        stdin = job.assignment.model_dump_json(exclude={"token"}) + "\n"
    content = stdin.encode() if isinstance(stdin, str) else stdin
    env = {**environment(job), **(env or {})}
    return supervise(job, Launch(argv, env, content, cwd, on_stdout, on_stderr, echo, log_stdout=log_stdout))


def environment(job: Job | None) -> dict[str, str]:
    """Ours, less Requal's own variables and any other that holds one of its tokens, plus the attempt's."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("REQUAL_") and mask_tokens(value) == value
    }
    if job is None:
        return inherited
    if job.traceparent:  # OpenTelemetry's own variables; the state belonged to another trace
        inherited["TRACEPARENT"] = job.traceparent
        inherited.pop("TRACESTATE", None)
    if not sends_logs():  # an adapter in the command would send the agent's steps by itself
        inherited["REQUAL_SEND_LOGS"] = "false"
    return {**inherited, **job.environment(), "REQUAL_ATTEMPT_ID": job.id, "REQUAL_TASK_ID": job.task.id}


def sends_logs() -> bool:
    return os.environ.get("REQUAL_SEND_LOGS", "").lower() not in ("false", "0", "no", "off")


def supervise(job: Job, launch: Launch) -> Finished:
    job.check()
    try:
        with started(launch, job._state.log if sends_logs() else None) as child:
            try:
                _watch(job, child)
                if not launch.transparent:
                    child.end(lambda: _LEFTOVER_GRACE_SECONDS, detached=False)
                _read_last_lines(job, child)
            except BaseException as error:
                _end(job, child, error)
                raise
            finished = _finished(PurePath(launch.argv[0]).name, child)
    except NotStarted as error:
        return Finished(error.exit_code, str(error), started=False)
    _notice_own_ending(job)
    return finished


def _watch(job: Job, child: Child) -> None:
    while not child.wait(_POLL_SECONDS):
        _raise_from_watchers(child)
        job.check()
        _relay(job, child)


def _read_last_lines(job: Job, child: Child) -> None:
    child.stdout.finish(job.check)
    child.stderr.finish(job.check)
    _raise_from_watchers(child)
    _relay(job, child)


def _end(job: Job, child: Child, cause: BaseException) -> None:
    state = job._state
    child.end(lambda: state.stop_seconds * _GRACE_SHARE if state.reason else _LEFTOVER_GRACE_SECONDS)
    for stream in (child.stdout, child.stderr):
        with suppress(Interrupted):
            stream.finish(job.check)
    _relay(job, child)  # it may have left a checkpoint as it went
    if isinstance(cause, Interrupted):
        cause.summary = str(child.tail).strip() or None


def _raise_from_watchers(child: Child) -> None:
    if error := child.stdout.error or child.stderr.error:
        raise error


def _relay(job: Job, child: Child) -> None:
    """Pass on what the command has written to its files. It leaves the waiting to the worker's heartbeats."""
    with suppress(OSError):
        if marker := child.files.new_progress():
            job._note(progress=marker)
    try:
        if (checkpoint := child.files.new_checkpoint()) is not None:
            job._note(checkpoint=checkpoint)
    except (OSError, ValueError, InvalidRequest) as error:
        log.warning("The checkpoint of %s was not stored: %s", job.task.id, error)
    try:
        if stated := given(Heartbeat, usage=child.files.new_usage()).usage:
            job._note_usage(stated)
    except (OSError, ValueError, InvalidRequest) as error:
        log.warning("The usage in REQUAL_USAGE_FILE of %s was not taken: %s", job.task.id, error)


def _finished(program: str, child: Child) -> Finished:
    error = output = None
    try:
        output = child.files.read_output()
    except (OSError, ValueError) as unreadable:
        error = f"The output in REQUAL_OUTPUT_FILE {unreadable}"
    if child.exit_code:
        last_line = child.last_line[-_ERROR_LINE_CHARS:]
        error = f"{program} {child.ending}" + (f": {last_line}" if last_line else ".")
    elif unwritten := child.stdout.write_error:  # by itself, the program would have met this error
        error = f"The output of {program} could not be written: {unwritten.strerror}."
        log.error("%s", error)
        return Finished(1, error, str(child.tail), output)
    return Finished(child.exit_code, error, str(child.tail), output)


def _notice_own_ending(job: Job) -> None:
    """The command has the attempt's token, and may have reported or yielded with it."""
    with suppress(RequalError):
        if job.with_options(timeout=2, retry_seconds=0).read().confirmed:
            job._state.closed = True

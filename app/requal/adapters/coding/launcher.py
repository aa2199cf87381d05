"""One attempt by a coding agent: from the check of its gate to the start of its runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import httpx

from requal.adapters import endings, gateway_servers
from requal.adapters.coding import admission, gateway, hook, journal, patterns, prompt
from requal.adapters.coding.runs import Run, Ungated, WaitIsOver
from requal.adapters.coding.runtime import CHECK_SECONDS, Runtime, Start
from requal.client.client import Client
from requal.contract import limits
from requal.contract.attempts import AttemptRecord
from requal.contract.errors import Conflict
from requal.contract.states import Permission
from requal.worker import Job, Result, run_command

# MCP clients give up on a call that is held for much longer.
_HOLD_SECONDS = 20


@dataclass(frozen=True)
class Launcher:
    runtime: Runtime
    model: str | None = None
    patterns_file: Path | None = None
    approval_seconds: int = admission.WAIT_SECONDS
    targets: Sequence[str] = ()

    def check(self, folder: Path | None = None) -> None:
        patterns.load(str(self.patterns_file or ""))
        self.runtime.check(folder or Path.cwd())

    def run(self, job: Job, folder: Path | None = None) -> Result | None:
        """None if the task was handed back."""
        if job.task.permission not in get_args(Permission):
            error = f"This worker cannot enforce the permission {job.task.permission!r}. Upgrade Requal."
            return Result("failed", error=error, error_kind="refusal")
        for target in self.targets:
            if why := _why_unusable(job, target):
                return Result("failed", error=f"The tools of the target {target} cannot be listed: {why}")
        folder = (folder or Path.cwd()).resolve()
        with endings.client_of(job) as client, journal.temporary() as notes:
            earlier = endings.handed_back(client)
            attempts = {job.id, *(each.id for each in earlier)}
            for start, text in self._starts(job, client, earlier):
                run = Run(job, client, self.runtime, notes, attempts, self.targets, self.approval_seconds)
                command, variables = self.runtime.invocation(start)
                env = variables | self._variables(notes, folder)
                try:
                    finished = run_command(
                        job,
                        command,
                        stdin=text,
                        env=env,
                        cwd=folder,
                        on_stdout=run.read_line,
                        echo=False,
                        log_stdout=False,
                    )
                except WaitIsOver:
                    return run.hand_back()
                except Ungated as ungated:
                    return Result("failed", error=str(ungated), error_kind="refusal")
                if run.has_begun:
                    break
            return run.result(finished.exit_code, finished.error)

    def _starts(self, job: Job, client: Client, earlier: list[AttemptRecord]) -> Iterator[tuple[Start, str]]:
        """Ways to start, each with its prompt. Only the runtime knows which of them it can take."""
        servers = gateway_servers.of(job, self.targets)
        start = Start(
            job.task.permission,
            self.model,
            {gateway.server_name(target): server.url for target, server in servers.items()},
            {"Prefer": f"wait={min(self.approval_seconds, _HOLD_SECONDS)}"},
            _cost_left(job, client),
        )
        text = prompt.compose(job.assignment, client.operations.list(task_id=job.task.id).all(), self.targets)
        if self.runtime.resumes and earlier and (session_id := earlier[0].session_id):
            yield replace(start, session_id=session_id), ""  # if it was left at a deferred call
            yield replace(start, session_id=session_id), text  # if it is on this machine
        yield start, text

    def _variables(self, notes: journal.Reader, folder: Path) -> dict[str, str]:
        return {
            journal.VARIABLE: str(notes.path),
            hook.ROOT_VARIABLE: str(folder),
            patterns.VARIABLE: str(self.patterns_file or ""),
            admission.WAIT_VARIABLE: str(self.approval_seconds),
            gateway.VARIABLE: " ".join(self.targets),
            "PWD": str(folder),  # OpenCode believes it over its real working directory
        }


def _cost_left(job: Job, client: Client) -> float | None:
    """Of the task's own budget."""
    if not (job.task.budget and job.task.budget.cost_usd):
        return None
    used = client.tasks.status(job.task.id).tree_usage
    return max(job.task.budget.cost_usd - used.cost_usd, 10**-limits.COST_PLACES)


def _why_unusable(job: Job, target: str) -> str | None:
    """Most runtimes go on without a server that fails, and would finish the task without its tools."""
    try:
        server = gateway_servers.of(job, target)[target]
    except Conflict as refused:
        return refused.problem.detail
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    headers = {**server.headers, "Accept": "application/json, text/event-stream"}
    try:
        answer = httpx.post(server.url, json=request, headers=headers, timeout=CHECK_SECONDS).json()
    except (httpx.HTTPError, ValueError) as error:
        answer = {"detail": repr(error)}
    match answer:
        case {"error": {"message": why}} | {"detail": why}:
            return str(why)
    return None

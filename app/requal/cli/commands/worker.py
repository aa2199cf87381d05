"""`requal worker`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from requal.cli.running import PASSES_COMMAND, require_program, work, worker_options
from requal.cli.worktrees import handler_for, worktree_option

if TYPE_CHECKING:
    from requal.worker import Job, Result
    from requal.worker.worktrees import Worktrees


@click.command(context_settings=PASSES_COMMAND)
@worker_options
@worktree_option
@click.argument("command", nargs=-1, required=True)
def worker(command: tuple[str, ...], worktrees: Worktrees | None, **options: Any) -> None:
    """Run COMMAND for each task. Its exit code decides the outcome.

    \b
      requal worker --queue builds -- ./build.sh --release

    It gets the assignment as JSON on standard input, and the attempt's token in REQUAL_TOKEN. REQUAL_URL,
    REQUAL_WORKSPACE, REQUAL_TASK_ID, REQUAL_ATTEMPT_ID and, for a traced task, TRACEPARENT say where it
    works. The last 8 KiB that it prints become the report's summary. It may write to these files:

    \b
      $REQUAL_OUTPUT_FILE      The task's output. Anything but JSON fails the task.
      $REQUAL_PROGRESS_FILE    A line for each real step. Printing is not progress.
      $REQUAL_USAGE_FILE       A line such as {"cost_usd": 0.42}: all it has used.
      $REQUAL_CHECKPOINT_FILE  JSON, which the next attempt gets in history.checkpoint.

    To end the command, the worker sends SIGTERM to all that it started, and SIGKILL after two thirds of the
    stop timeout. What a finished command leaves in its process group is ended too.
    """
    from requal.worker import run_command

    if worktrees is None:
        require_program(command[0])
        work(lambda job: run_command(job, command).result(), **options)
        return
    argv = [_program_for(worktrees, command[0]), *command[1:]]

    def run(job: Job, folder: Path) -> Result:
        return run_command(job, argv, cwd=folder, env={"PWD": str(folder)}).result()

    with handler_for(run, worktrees) as handler:
        work(handler, **options)


def _program_for(worktrees: Worktrees, program: str) -> str:
    """A path in the repository means each task's own copy. Any other starts from this folder."""
    is_path = Path(program).name != program
    if is_path and worktrees.has_file(program):
        return program
    require_program(program)
    return str(Path(program).absolute()) if is_path else program


COMMANDS = [worker]

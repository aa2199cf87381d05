"""`--worktree`, for any command that runs a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from requal.cli.errors import Failure, refusals_as_failures
from requal.cli.options import connection

if TYPE_CHECKING:
    from requal.worker import Job
    from requal.worker.worktrees import Work, Worktrees


def _opened(_: click.Context, __: click.Parameter, repository: Path | None) -> Worktrees | None:
    if repository is None:
        return None
    from requal.worker.git import GitError
    from requal.worker.worktrees import Worktrees

    try:
        return Worktrees(repository)
    except GitError as error:
        raise Failure(str(error)) from None


worktree_option = click.option(
    "--worktree",
    "worktrees",
    metavar="REPO",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    callback=_opened,
    help="Give each task a worktree and a branch of its own in this git repository.",
)


@contextmanager
def handler_for(work: Work, worktrees: Worktrees | None) -> Iterator[Callable[[Job], Any]]:
    """It does the work in each task's worktree, or else in this folder."""
    from requal import Client

    if worktrees is None:
        yield lambda job: work(job, Path.cwd())
        return
    with refusals_as_failures():
        given = connection()
        client = Client(given.get("url"), workspace=given.get("workspace"), agent=True, retry_seconds=0)
    with client, worktrees.cleaning_up(client):
        yield partial(worktrees.run, work=work)

"""A git worktree for each task, in a folder beside the repository that any number of workers may share.

Beside each worktree NAME lie NAME.lock, held for an attempt, and NAME.json, which says whose it is. While git
makes or removes the worktree, that file is called NAME.partial: its folder then holds nobody's work.
"""

import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from requal.client.client import Client
from requal.contract.errors import NotFound, RequalError
from requal.contract.tasks import Task
from requal.worker import branches
from requal.worker.connection import log
from requal.worker.git import LOCATING_VARIABLES, Git, GitError
from requal.worker.jobs import Job
from requal.worker.results import Result

Work = Callable[[Job, Path], Result | None]

_OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
_BASES = "refs/requal/bases/"
_NAME_CHARS = 48
_LOCK_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 60
_LAST_CLEAN_UP_SECONDS = 2


@dataclass(frozen=True)
class _Worktree:
    path: Path

    @property
    def branch(self) -> str:
        return branches.PREFIX + self.path.name

    @property
    def base(self) -> str:
        """A ref to the commit on which the task's own work rests. It lasts as long as the branch."""
        return _BASES + self.path.name

    def file(self, suffix: str) -> Path:
        return self.path.with_suffix(suffix)


class Worktrees:
    def __init__(self, repository: Path) -> None:
        """Raises GitError for what would fail every task."""
        for name in LOCATING_VARIABLES:
            os.environ.pop(name, None)
        self._git = git = Git(repository.resolve())
        if not shutil.which("git") or _version(git("--version")) < _OLDEST_GIT:
            raise GitError("Worktrees need git {}.{} or later.".format(*_OLDEST_GIT))
        shared = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        if not git.commit_of("HEAD"):
            raise GitError(f"{git.folder} has no commit to start from.")
        self._folder = Path(f"{shared.parent if shared.name == '.git' else shared}.worktrees").resolve()
        try:
            self._folder.mkdir(exist_ok=True)
            (self._folder / ".lock").touch()
        except OSError as error:
            raise GitError(f"The worktrees cannot be kept in {self._folder}: {error.strerror}.") from None
        self._identity = {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            if not git.succeeds("var", f"GIT_{role}_IDENT")
            for part, value in (("NAME", "Requal"), ("EMAIL", "requal@localhost"))
        }

    def has_file(self, path: str) -> bool:
        return self._git.succeeds("cat-file", "-e", f"HEAD:{Path(path).as_posix()}")

    def run(self, job: Job, work: Work) -> Result | None:
        """Do the work in the task's worktree, and add its commit and diff to the result."""
        tree = _Worktree(self._folder / _name(job.assignment.workspace, job.task))
        with self._holding(tree, job):
            try:
                git = self._prepare(tree, job)
            except GitError as error:
                return Result("failed", error=str(error), error_kind="refusal")
            result = work(job, tree.path)
            if result is None or job._state.closed:
                return result
            return _with_commit(result, git, tree, job.task)

    @contextmanager
    def cleaning_up(self, client: Client) -> Iterator[None]:
        """Now, from time to time, and once more on leaving."""
        leaving = threading.Event()

        def repeat() -> None:
            while not leaving.is_set():
                self.clean_up(client)
                leaving.wait(_CLEAN_UP_SECONDS)
            self.clean_up(client)

        thread = threading.Thread(target=repeat, name="requal-worktrees", daemon=True)
        thread.start()
        try:
            yield
        finally:
            leaving.set()
            thread.join(_LAST_CLEAN_UP_SECONDS)

    def clean_up(self, client: Client) -> None:
        """Remove the worktrees of finished tasks, and the branches that have been merged."""
        for record in sorted(self._folder.glob("*.json")):
            tree = _Worktree(record.with_suffix(""))
            with _logging_failure(tree.path):
                if _is_finished(tree, client):
                    with suppress(Timeout), self._lock(), FileLock(tree.file(".lock"), blocking=False):
                        self._remove(tree)
        with _logging_failure(self._git.folder), self._lock():
            self._delete_merged_branches()

    def _lock(self) -> FileLock:
        """For the repository's list of worktrees. A task's lock is taken and deleted only under it."""
        return FileLock(self._folder / ".lock")

    @contextmanager
    def _locked(self, job: Job) -> Iterator[None]:
        lock = self._lock()
        while not _acquired(lock):
            job.sleep(_LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _holding(self, tree: _Worktree, job: Job) -> Iterator[None]:
        """A worker that was cut off may still be running the attempt before this one."""
        lock = FileLock(tree.file(".lock"))
        with ExitStack() as stack:
            stack.callback(lock.release)
            while True:
                with self._locked(job):
                    if _acquired(lock):
                        break
                job.progress("Waiting for an earlier attempt to leave the worktree.")
                job.sleep(_LOCK_POLL_SECONDS)
            yield

    def _prepare(self, tree: _Worktree, job: Job) -> Git:
        repository = Git(self._git.folder, self._identity, job.check)
        git = replace(repository, folder=tree.path)
        # With fixed dates, the same merge is the same commit in every attempt.
        date = job.task.created_at.isoformat(timespec="seconds")
        dated = {**self._identity, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        bound = branches.bound_commits(job.assignment.upstream)
        base = branches.joined(replace(repository, variables=dated), bound) if bound else None
        with self._locked(job):
            if not (tree.file(".json").exists() and tree.path.exists()):
                self._add(tree, job, repository, base or "HEAD")
        _remove_stale_locks(git, tree)
        if base and base != (old_base := git("rev-parse", tree.base)):
            branches.return_to(git, tree.branch)
            branches.commit_changes(git, f"Keep the work of an earlier attempt at {job.task.id}")
            branches.follow(replace(git, variables=dated), old_base, base)
            git("update-ref", tree.base, base)
        return git

    def _add(self, tree: _Worktree, job: Job, git: Git, start: str) -> None:
        partial = tree.file(".partial")
        if tree.path.exists() and not partial.exists():
            raise GitError(f"{tree.path} is in the way, and may hold somebody's work. Move it.")
        partial.write_text(json.dumps({"workspace": job.assignment.workspace, "task": job.task.id}))
        tree.file(".json").unlink(missing_ok=True)
        shutil.rmtree(tree.path, ignore_errors=True)
        git.run("worktree", "remove", "--force", "--force", str(tree.path))  # git may remember one there
        if not git.commit_of(f"refs/heads/{tree.branch}"):
            git("update-ref", tree.base, start)
            git("branch", "--no-track", tree.branch, tree.base)
        git("worktree", "add", str(tree.path), tree.branch)
        partial.rename(tree.file(".json"))

    def _remove(self, tree: _Worktree) -> None:
        git = Git(tree.path)
        if tree.path.exists() and (git.branch() != tree.branch or git("status", "--porcelain")):
            return
        partial = tree.file(".json").rename(tree.file(".partial"))
        if not self._git.succeeds("worktree", "remove", str(tree.path)) and tree.path.exists():
            partial.rename(tree.file(".json"))  # it is locked, or holds a repository of its own
            return
        partial.unlink()
        with suppress(OSError):
            tree.file(".lock").unlink()
        log.info("Removed the worktree %s.", tree.path)

    def _delete_merged_branches(self) -> None:
        git = self._git
        if not (current := git.branch()) or current.startswith(branches.PREFIX):
            return  # somebody is looking at a task's work, which is not merging it
        names = ("for-each-ref", "--format=%(refname:lstrip=3)")
        unmerged = git(*names, "--no-merged=HEAD", f"refs/heads/{branches.PREFIX}").splitlines()
        for name in set(git(*names, _BASES).splitlines()).difference(unmerged):
            tree = _Worktree(self._folder / name)
            if not tree.file(".json").exists():
                git.run("branch", "--delete", tree.branch)  # unless somebody has, or has it checked out
                if not git.commit_of(f"refs/heads/{tree.branch}"):
                    git("update-ref", "-d", tree.base)


def _name(workspace: str, task: Task) -> str:
    """Legal as a branch and a folder anywhere. Ids are reused, and some differ only in case."""
    identity = hashlib.sha256(f"{workspace} {task.id} {task.created_at.timestamp()}".encode()).hexdigest()
    return "-".join([*re.findall("[A-Za-z0-9_]+", task.id[:_NAME_CHARS]), identity[:10]])


def _with_commit(result: Result, git: Git, tree: _Worktree, task: Task) -> Result:
    try:
        if result.outcome == "succeeded":
            branches.return_to(git, tree.branch)
            branches.commit_changes(git, f"{task.title}\n\nRequal-Task: {task.id}")
        return replace(
            result, output=branches.output(git, tree.branch, git("rev-parse", tree.base), result.output)
        )
    except GitError as error:
        return replace(result, outcome="failed", error="\n".join(filter(None, [result.error, str(error)])))


def _is_finished(tree: _Worktree, client: Client) -> bool:
    owner = json.loads(tree.file(".json").read_text())
    if owner["workspace"] != client.workspace:
        return False
    try:
        task = client.tasks.get(owner["task"])
    except NotFound:
        return True
    return task.state in ("done", "stopped") or _name(owner["workspace"], task) != tree.path.name


def _remove_stale_locks(git: Git, tree: _Worktree) -> None:
    """Those of a git that was killed with an earlier attempt. No other has any business here."""
    names = ("index", "HEAD", f"refs/heads/{tree.branch}")
    options = (word for name in names for word in ("--git-path", f"{name}.lock"))
    for lock in git("rev-parse", "--path-format=absolute", *options).splitlines():
        Path(lock).unlink(missing_ok=True)


def _acquired(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


def _version(said: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", said)[:2]))


@contextmanager
def _logging_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass  # another worker came first
    except (RequalError, OSError, ValueError) as error:
        log.warning("Could not clean up in %s: %s", folder, error)

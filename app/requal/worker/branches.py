"""A task's branch: it starts from the commits that the task is bound to, follows them, and only grows."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from requal.contract import documents, limits
from requal.contract.attempts import Upstream
from requal.worker.git import Git, GitError

PREFIX = "requal/"
DIFF_BYTES = 128 * limits.KIB

_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_FILES_NAMED = 20


def bound_commits(upstream: Iterable[Upstream]) -> dict[str, str]:
    """By task, for the prerequisites that ran in a worktree."""
    outputs = {bound.task: bound.output for bound in upstream if is_output(bound.output)}
    return {task: outputs[task]["commit"] for task in sorted(outputs)}


def is_output(value: Any) -> bool:
    return isinstance(value, dict) and "branch" in value and bool(_COMMIT.fullmatch(str(value.get("commit"))))


def joined(git: Git, commits: Mapping[str, str]) -> str:
    """One commit that holds them all. It touches no files, so a conflict leaves nothing behind."""
    for task, commit in commits.items():
        if not git.commit_of(commit):
            raise GitError(f"The commit {commit} of the task {task} is not in {git.folder}. Fetch it there.")
    (first, base), *others = commits.items()
    merged = [first]
    for task, commit in others:
        base = _merged(git, base, commit, f"the work of {task} with that of {', '.join(merged)}")
        merged.append(task)
    return base


def follow(git: Git, old_base: str, new_base: str) -> None:
    """Put the checkout's own work on a new base."""
    if (head := git("rev-parse", "HEAD")) == old_base:
        git("reset", "--keep", new_base)
        return
    if not git.contains(new_base, old_base):
        # An upstream was rewritten. A plain merge would keep what it has dropped; this commit undoes that.
        parents = ("-p", old_base, "-p", new_base)
        new_base = git("commit-tree", f"{new_base}^{{tree}}", *parents, "-m", "Replace the upstream work")
    advice = f" To settle it, run `git merge {new_base}` in {git.folder}, commit, and recover the task."
    git("reset", "--keep", _merged(git, head, new_base, "the new upstream work with this task's own", advice))


def commit_changes(git: Git, message: str) -> None:
    if unmerged := git("diff", "--name-only", "--diff-filter=U").splitlines():
        raise GitError(f"A conflict in {_listed(unmerged)} was left unsettled in {git.folder}.")
    git("add", "--all")
    if not git.succeeds("diff", "--cached", "--quiet") or git.commit_of("MERGE_HEAD"):
        git("commit", "--no-verify", "--message", message)


def return_to(git: Git, branch: str) -> None:
    """With whatever a command has committed on a branch of its own, or on none."""
    if (current := git.branch()) == branch:
        return
    if not git.contains("HEAD", f"refs/heads/{branch}"):
        where = f"on the branch {current}" if current else "on no branch"
        raise GitError(f"{git.folder} was left {where}, without the commits of {branch}. Switch it back.")
    git("update-ref", f"refs/heads/{branch}", "HEAD")
    git("symbolic-ref", "HEAD", f"refs/heads/{branch}")


def output(git: Git, branch: str, base: str, own_output: Any) -> dict[str, Any]:
    """The diff gives way to the command's own output, so that it never costs a task its report."""
    commit = git("rev-parse", f"refs/heads/{branch}")
    # Unlike `git diff`, this ignores the user's colours, prefixes and diff programs.
    code, whole, error = git.run("diff-tree", "--patch", "-M", base, commit, max_bytes=DIFF_BYTES + 1)
    if code:
        raise GitError(f"git diff-tree failed in {git.folder}: {error}")
    kept = whole if len(whole.encode()) <= DIFF_BYTES else whole[: whole.rfind("\n", 0, -1) + 1]
    while True:
        diff = {"diff": documents.clean_text(kept), "diff_cut": kept != whole}
        value = {"commit": commit, "branch": branch, "base": base, **diff, "output": own_output}
        with suppress(ValueError):
            return documents.exact(value, limits.VALUE_BYTES)  # type: ignore[no-any-return]
        if not kept:
            return value  # whose report will say what is wrong with the command's output
        kept = kept[: kept.rfind("\n", 0, len(kept) // 2) + 1]


def _merged(git: Git, ours: str, theirs: str, what: str, advice: str = "") -> str:
    if git.contains(ours, theirs):
        return ours
    if git.contains(theirs, ours):
        return theirs
    code, said, error = git.run("merge-tree", "--write-tree", "--name-only", ours, theirs)
    tree, *files = said.partition("\n\n")[0].splitlines() or [""]
    if code:
        why = f"there is a conflict in {_listed(files)}.{advice}" if tree else error
        raise GitError(f"Git cannot merge {what}: {why}")
    return git("commit-tree", tree, "-p", ours, "-p", theirs, "-m", f"Merge {what}")


def _listed(files: list[str]) -> str:
    more = len(files) - _FILES_NAMED
    return (", ".join(files[:_FILES_NAMED]) or "a folder") + (f" and {more} more" if more > 0 else "")

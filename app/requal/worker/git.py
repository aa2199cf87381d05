"""Git, run in one folder, and the few questions that the worktrees ask it."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from requal.contract.errors import RequalError
from requal.worker.processes import ProcessTree

# As in a git hook. They would point every worktree at one index.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")

_POLL_SECONDS = 1
_OUTPUT_BYTES = 2**24
_ERROR_CHARS = 2_000
_SETTINGS = (
    "commit.gpgSign=false",  # nobody is there to type a passphrase
    "core.quotePath=false",
    "status.showUntrackedFiles=normal",  # or a checkout with new files would pass for clean
)


class GitError(RequalError):
    """The message says what is wrong with the repository or the checkout, for a person to mend."""


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    check: Callable[[], None] = lambda: None
    """Called while git takes long. What it raises ends git."""

    def __call__(self, *arguments: str) -> str:
        code, output, error = self.run(*arguments)
        if code:
            raise GitError(f"git {arguments[0]} failed in {self.folder}: {error[-_ERROR_CHARS:]}")
        return output.strip()

    def succeeds(self, *arguments: str) -> bool:
        return self.run(*arguments)[0] == 0

    def commit_of(self, name: str) -> str | None:
        return self.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")[1].strip() or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def branch(self) -> str:
        """Empty for a detached HEAD."""
        return self("branch", "--show-current")

    def run(self, *arguments: str, max_bytes: int = _OUTPUT_BYTES) -> tuple[int, str, str]:
        """The exit code, the start of the output, and the error output."""
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        # Without a ceiling, a folder that has lost its `.git` would be taken for part of one further up.
        variables = {**os.environ, **self.variables, "GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as error:
            process = subprocess.Popen(
                ["git", "-C", self.folder, *settings, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=error,
                env=variables,
                start_new_session=True,  # Ctrl-C drains the worker, and must not cut git short
            )
            code = self._wait(process)
            output.seek(0)
            error.seek(0)
            said, complained = (file.read(max_bytes).decode(errors="replace") for file in (output, error))
        return code, said, complained.strip()

    def _wait(self, process: "subprocess.Popen[bytes]") -> int:
        try:
            while True:
                try:
                    return process.wait(_POLL_SECONDS)
                except subprocess.TimeoutExpired:
                    self.check()
        except BaseException:
            tree = ProcessTree(process.pid, mark="")
            tree.signal(tree.living(detached=False), kill=True)
            process.wait()
            raise

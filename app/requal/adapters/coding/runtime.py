"""What the launcher and the commands need of a runtime."""

import json
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from operator import add
from pathlib import Path
from typing import Any

from requal.adapters.coding import SetupError, hook, journal
from requal.adapters.coding.journal import Note
from requal.client.outcomes import Outcome
from requal.contract.states import Permission
from requal.worker.commands import environment

CHECK_SECONDS = 180


@dataclass(frozen=True)
class Start:
    permission: Permission
    model: str | None = None
    servers: Mapping[str, str] = field(default_factory=dict)
    """The URL of each MCP server of the gateway's, by name. They take the attempt's token."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """For those servers."""
    cost_left_usd: float | None = None
    session_id: str | None = None
    """To resume."""


@dataclass(frozen=True)
class Used:
    """Input includes what came from a cache, and output the reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0

    def __add__(self, more: "Used") -> "Used":
        return Used(*map(add, astuple(self), astuple(more)))

    def at_least(self, other: "Used") -> "Used":
        return Used(*map(max, astuple(self), astuple(other)))


@dataclass
class RunState:
    """What a run's events have said so far."""

    session_id: str | None = None
    last_message: str | None = None
    finished: bool = False
    budget_spent: bool = False
    error: str | None = None
    ran_commands: bool = False
    results: list[tuple[str, Outcome]] = field(default_factory=list)
    """How calls ended, by the signature that the hook gave them, until the launcher has taken note."""
    steps: list[str] = field(default_factory=list)
    """What the agent has said and done, likewise."""
    billed: Used = Used()
    """What the runtime has summed up. Some do so only at the end, which a run may not reach."""
    estimated: Used = Used()
    """What can be told meanwhile."""
    counted: set[str] = field(default_factory=set)
    """The model's messages that the estimate includes."""
    transcript: journal.Reader | None = None


class Runtime(ABC):
    name: str
    resumes = False
    """Whether an attempt goes on with the session that was handed back."""

    def __init__(self, program: str | None = None) -> None:
        if sys.platform == "win32":
            raise SetupError("The gate needs Linux or macOS. On Windows, use WSL.")
        self._program = program or self.name

    @property
    def program(self) -> str:
        if not (found := shutil.which(self._program)):
            raise SetupError(f"Cannot find the program {self._program!r}. Install it, or give --program.")
        return str(Path(found).absolute())  # a task may have a folder of its own

    @abstractmethod
    def check(self, folder: Path) -> None:
        """Raise `SetupError` unless the runtime, started in this folder, loads the gate."""

    @abstractmethod
    def invocation(self, start: Start) -> tuple[list[str], dict[str, str]]:
        """The command line and extra variables of a run that reads a prompt and prints JSON events."""

    @abstractmethod
    def read_event(self, event: dict[str, Any], state: RunState) -> None: ...

    def logged_outcome(self, permitted: Note) -> Outcome | None:
        """How a permitted call ended, if the events have not said so and the runtime has another record."""
        return None


class InstalledRuntime(Runtime):
    """One that takes the gate only from the user's settings."""

    @abstractmethod
    def install(self) -> list[Path]:
        """Return the files that changed."""

    @abstractmethod
    def uninstall(self) -> list[Path]:
        """Return the files that changed."""

    def _not_loaded(self, why: str) -> SetupError:
        return SetupError(f"The gate is not in force: {why}. Run `requal {self.name} install`.")


def complaint_unless_loaded(command: list[str], folder: Path) -> str | None:
    """Run a command that loads the gate as in an attempt. Unless the gate answers, return what was said."""
    with journal.temporary() as notes:
        variables = {
            journal.VARIABLE: str(notes.path),
            "REQUAL_TOKEN": hook.ATTEMPT_PREFIX,
            "PWD": str(folder),
        }
        env = environment(None) | variables
        try:
            done = subprocess.run(
                command, env=env, cwd=folder, input=b"", capture_output=True, timeout=CHECK_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError(f"{command[0]} did not start: {error}") from None
        if any(note["kind"] == "loaded" for note in notes.read_new()):
            return None
    return done.stderr.decode(errors="replace").strip()[-500:]


def as_event(line: str) -> dict[str, Any]:
    """Empty for a line that is no JSON object, such as a plugin's stray output."""
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}

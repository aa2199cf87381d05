"""What the launcher and the commands need of a runtime."""

import json
import shutil
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from requal.adapters.coding import SetupError
from requal.adapters.coding.calls import Call
from requal.adapters.coding.journal import Note
from requal.client.outcomes import Outcome
from requal.contract.states import Permission

CHECK_SECONDS = 180


@dataclass
class RunState:
    """What a run's events have said so far."""

    session_id: str | None = None
    last_message: str | None = None
    finished: bool = False
    error: str | None = None
    ran_commands: bool = False
    results: list[tuple[Call, Outcome]] = field(default_factory=list)
    """How calls ended, until the launcher has taken note."""


class Runtime(ABC):
    name: str

    def __init__(self, program: str | None = None) -> None:
        if sys.platform == "win32":
            raise SetupError("The gate needs Linux or macOS. On Windows, use WSL.")
        self._program = program or self.name

    @property
    def program(self) -> str:
        if not (found := shutil.which(self._program)):
            raise SetupError(f"Cannot find the program {self._program!r}. Install it, or give --program.")
        return found

    @abstractmethod
    def install(self) -> list[Path]:
        """Return the files that changed."""

    @abstractmethod
    def uninstall(self) -> list[Path]:
        """Return the files that changed."""

    @abstractmethod
    def check(self) -> None:
        """Raise `SetupError` unless the runtime, started in this folder, loads the gate."""

    @abstractmethod
    def invocation(self, permission: Permission, model: str | None) -> tuple[list[str], dict[str, str]]:
        """The command line and extra variables of a run that reads a prompt and prints JSON events."""

    @abstractmethod
    def read_event(self, event: dict[str, Any], state: RunState) -> None: ...

    def logged_outcome(self, permitted: Note) -> Outcome | None:
        """How a permitted call ended, if the events have not said so and the runtime has another record."""
        return None

    def _not_loaded(self, why: str) -> SetupError:
        return SetupError(f"The gate is not in force: {why}. Run `requal {self.name} install`.")


def as_event(line: str) -> dict[str, Any]:
    """Empty for a line that is no JSON object, such as a plugin's stray output."""
    try:
        event = json.loads(line)
    except ValueError:
        return {}
    return event if isinstance(event, dict) else {}

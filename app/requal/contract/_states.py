"""A task's state as people read it, in the console, the command line and a blocker's sentence."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # `requal --help` loads no model
    from requal.contract.states import TaskState
    from requal.contract.stops import Stop


class Stoppable(Protocol):
    state: TaskState
    stop: Stop | None


def state_text(task: Stoppable) -> str:
    """A plain "stopped" would say that the work has ended."""
    is_forced = task.stop is not None and task.stop.confirmation == "forced"
    return f"{task.state}, unconfirmed" if is_forced else task.state

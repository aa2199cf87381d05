"""The one table of legal moves. No task changes state in any other way, whoever asks."""

from typing import Literal

from requal.contract.errors import refusal
from requal.contract.states import TaskState

Move = Literal[
    "dispatch",
    "succeed",
    "fail",
    "interrupt",
    "yield",
    "retry",
    "accept",
    "waive",
    "reject",
    "reject_finally",
    "recover",
    "reopen",
    "rerun",
    "rework",
    "withdraw",
    "stop",
    "end_stop",
]

MOVES: dict[Move, tuple[tuple[TaskState, ...], TaskState]] = {
    "dispatch": (("inbox",), "active"),
    "succeed": (("active",), "review"),
    "fail": (("active",), "failed"),
    "interrupt": (("active",), "interrupted"),
    "yield": (("active",), "inbox"),
    "retry": (("failed", "interrupted"), "inbox"),
    "accept": (("review",), "done"),
    "waive": (("review",), "done"),
    "reject": (("review",), "inbox"),
    "reject_finally": (("review",), "failed"),
    "recover": (("inbox", "active", "failed", "interrupted"), "inbox"),
    "reopen": (("review", "done"), "inbox"),
    "rerun": (("review", "done", "failed", "interrupted"), "inbox"),
    "rework": (("failed",), "inbox"),
    "withdraw": (("inbox",), "interrupted"),
    "stop": (("inbox", "active", "review", "failed", "interrupted"), "stopping"),
    "end_stop": (("stopping",), "stopped"),
}

# A task in one of these has given up its continuity key.
RELEASED_STATES: tuple[TaskState, ...] = ("done", "failed", "stopped")
# A task in one of these takes up a slot of its workspace's capacity.
OCCUPYING_STATES: tuple[TaskState, ...] = ("active", "stopping")
STOP_STATES: tuple[TaskState, ...] = ("stopping", "stopped")


def state_after(move: Move, state: TaskState, task_id: str) -> TaskState:
    sources, destination = MOVES[move]
    if state in sources:
        return destination
    if state in STOP_STATES:
        raise refusal("task_stopping", f"Task {task_id!r} is {state}, which is final. Create a new task.")
    raise refusal(
        "illegal_move",
        f"Task {task_id!r} is {state}, and {move} needs it to be {' or '.join(sources)}. Read its status.",
    )

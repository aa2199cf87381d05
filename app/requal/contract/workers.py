"""Who is doing the work."""

from datetime import datetime
from typing import Literal

from requal.contract.base import Answer
from requal.contract.states import WorkerState


class Worker(Answer):
    """A principal on one node."""

    name: str
    node: str | None
    state: WorkerState
    verdict: Literal["busy", "stalled", "idle", "left", "gone"] | None = None
    """`state`, more exactly. A busy worker is `stalled` if one of its tasks is. One that is gone has `left`
    if it only stopped asking for work, with none that it has not accounted for."""
    queues: list[str]
    tasks: list[str]
    """The tasks on which it holds a lease."""
    last_seen_at: datetime

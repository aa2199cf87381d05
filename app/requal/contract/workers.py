"""Who is doing the work."""

from datetime import datetime

from requal.contract.base import Answer
from requal.contract.states import WorkerState


class Worker(Answer):
    """A principal on one node."""

    name: str
    node: str | None
    state: WorkerState
    queues: list[str]
    tasks: list[str]
    """The tasks on which it holds a lease."""
    last_seen_at: datetime

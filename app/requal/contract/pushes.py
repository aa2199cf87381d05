"""Push dispatch: workers that Requal wakes at a URL, instead of waiting for their claims."""

from pydantic import Field

from requal.contract import limits
from requal.contract.base import DEFAULT, Name, Request, example
from requal.contract.channels import Endpoint
from requal.contract.targets import Url


class PushWorkerRequest(Request):
    model_config = example(url="https://agents.example.com/wake", queues=["default"], max_tasks=4)

    url: Url = Field(repr=False)
    """It is never shown again."""
    queues: list[Name] = Field(default=[DEFAULT], min_length=1, max_length=limits.CLAIM_QUEUES)
    max_tasks: int = Field(default=1, ge=1, le=limits.PUSHED_TASKS)
    """How many attempts it may hold at once."""


class PushWorker(Endpoint):
    """Its name is that of the principal whose attempts these are."""

    queues: list[str]
    max_tasks: int

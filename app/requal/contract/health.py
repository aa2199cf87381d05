"""Health: whether the service answers. It says nothing of any task."""

from requal.contract.base import Answer
from requal.contract.states import HealthStatus


class HealthCheck(Answer):
    status: HealthStatus
    detail: str
    age_seconds: float | None = None
    """For a part that runs in the background: how long ago it last did."""


class Health(Answer):
    status: HealthStatus
    """The worst of the checks."""
    version: str
    checks: dict[str, HealthCheck] = {}

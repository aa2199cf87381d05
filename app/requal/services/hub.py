"""The long-lived services of one replica, as every surface reaches them."""

from collections.abc import Callable

from requal.services.authentication import Authenticator
from requal.services.core import Core
from requal.services.exports import Exporter
from requal.services.health import HealthService
from requal.services.metrics import Metrics


class Hub:
    def __init__(self, core: Core, revision: str, failing_passes: Callable[[], list[str]]) -> None:
        self.core = core
        self.authenticator = Authenticator(core)
        self.exporter = Exporter(core)
        self.health = HealthService(core, revision, failing_passes)
        self.metrics = Metrics(core, self.health)

    async def close(self) -> None:
        await self.authenticator.close()
        await self.core.close()

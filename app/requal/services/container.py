"""The long-lived services of one replica, as every surface reaches them."""

from collections.abc import Callable

from requal.services.access.authentication import Authenticator
from requal.services.ledger.exports import Exporter
from requal.services.monitoring.health import HealthService
from requal.services.monitoring.metrics import Metrics
from requal.services.runtime.core import Core


class Services:
    def __init__(self, core: Core, revision: str, failing_passes: Callable[[], list[str]]) -> None:
        self.core = core
        self.authenticator = Authenticator(core)
        self.exporter = Exporter(core)
        self.health = HealthService(core, revision, failing_passes)
        self.metrics = Metrics(core, self.health)

    async def close(self) -> None:
        await self.authenticator.close()
        await self.core.close()

"""The long-lived services of one replica, as every surface reaches them."""

from collections.abc import Callable, Mapping

from requal.outbound.mcp.transport import McpTransport
from requal.outbound.transports import Transport
from requal.services.access.authentication import Authenticator
from requal.services.access.sign_on import SignOn
from requal.services.gateway.gateway import Gateway
from requal.services.gateway.tools import Tools
from requal.services.ledger.exports import Exporter
from requal.services.monitoring.health import HealthService
from requal.services.monitoring.metrics import Metrics
from requal.services.runtime.core import Core


class Services:
    def __init__(
        self,
        core: Core,
        revision: str,
        failing_passes: Callable[[], list[str]],
        transports: Mapping[str, Transport],
        mcp: McpTransport,
        sign_on: SignOn | None,
    ) -> None:
        self.core = core
        self.authenticator = Authenticator(core)
        self.sign_on = sign_on
        self.gateway = Gateway(core, self.authenticator, transports)
        self.tools = Tools(self.gateway, mcp)
        self.exporter = Exporter(core)
        self.health = HealthService(core, revision, failing_passes)
        self.metrics = Metrics(core, self.health)

    async def close(self) -> None:
        await self.gateway.close()
        await self.authenticator.close()
        await self.core.close()

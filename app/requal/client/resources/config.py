"""A workspace's settings as one document."""

from collections.abc import Mapping
from typing import Any

from requal.client.api import Call
from requal.client.bodies import checked
from requal.client.modes import M, Resource, method
from requal.contract.config import Config, ConfigPlan, ConfigRequest

# A first run may set thousands of entries, and starts a process to check each chat URL.
_APPLY_SECONDS = 300


class Configs(Resource[M]):
    @method
    async def get(self) -> Config:
        return await self._api.get("/v1/config", Config)

    @method
    async def apply(
        self,
        config: Config | ConfigRequest | Mapping[str, Any],
        *,
        dry_run: bool = False,
        prune: bool = False,
    ) -> ConfigPlan:
        """All or nothing. `prune` removes what a given section does not list."""
        body = config if isinstance(config, ConfigRequest) else checked(ConfigRequest, dict(config))
        query = {"dry_run": dry_run, "prune": prune}
        return await self._api.call(
            Call("PUT", "/v1/config", body, query, wait_seconds=_APPLY_SECONDS), ConfigPlan
        )

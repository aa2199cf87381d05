"""Reports, with their outputs."""

from requal.client.bodies import name
from requal.client.modes import M, Resource, method
from requal.contract.reports import Report


class Reports(Resource[M]):
    @method
    async def get(self, report_id: str) -> Report:
        return await self._api.get(f"/v1/reports/{name(report_id)}", Report)

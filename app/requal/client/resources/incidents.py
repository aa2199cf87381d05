"""Incidents."""

from collections.abc import Iterable

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.incidents import Incident, IncidentNote, Occurrence
from requal.contract.states import IncidentKind, IncidentState


def _path(incident_id: str) -> str:
    return f"/v1/incidents/{name(incident_id)}"


class Incidents(Resource[M]):
    def list(
        self,
        *,
        state: IncidentState | Iterable[IncidentState] = (),
        kind: IncidentKind | None = None,
        task_id: str | None = None,
        mended: bool | None = None,
    ) -> Listing[M, Incident]:
        return Listing(
            self._api,
            "/v1/incidents",
            Page[Incident],
            state=listed(state),
            kind=kind,
            task_id=task_id,
            mended=mended,
        )

    @method
    async def get(self, incident_id: str) -> Incident:
        return await self._api.get(_path(incident_id), Incident)

    def occurrences(self, incident_id: str) -> Listing[M, Occurrence]:
        return Listing(self._api, f"{_path(incident_id)}/occurrences", Page[Occurrence])

    @method
    async def acknowledge(
        self, incident_id: str, *, reason: str | None = None, count: int | None = None
    ) -> Incident:
        body = given(IncidentNote, reason=reason, count=count)
        return await self._api.post(f"{_path(incident_id)}/acknowledge", body, Incident)

    @method
    async def close(
        self, incident_id: str, *, reason: str | None = None, count: int | None = None
    ) -> Incident:
        body = given(IncidentNote, reason=reason, count=count)
        return await self._api.post(f"{_path(incident_id)}/close", body, Incident)

"""Deliveries: whether results, alerts and wakes arrived."""

from collections.abc import Iterable

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.deliveries import DeliveryFilter, DeliveryRecord, Redelivery, Suppression
from requal.contract.states import DeliveryKind, DeliveryState


def _path(delivery_id: str) -> str:
    return f"/v1/deliveries/{name(delivery_id)}"


class Deliveries(Resource[M]):
    def list(
        self,
        *,
        state: DeliveryState | Iterable[DeliveryState] = (),
        kind: DeliveryKind | None = None,
        channel: str | None = None,
        task_id: str | None = None,
        incident_id: str | None = None,
    ) -> Listing[M, DeliveryRecord]:
        wanted = given(
            DeliveryFilter,
            state=listed(state),
            kind=kind,
            channel=channel,
            task_id=task_id,
            incident_id=incident_id,
        )
        return Listing(self._api, "/v1/deliveries", Page[DeliveryRecord], **dict(wanted))

    @method
    async def get(self, delivery_id: str, *, wait_seconds: float | None = None) -> DeliveryRecord:
        """With `wait_seconds`, wait while it is pending."""
        return await self._api.get(_path(delivery_id), DeliveryRecord, wait_seconds=wait_seconds)

    @method
    async def redeliver(
        self, delivery_id: str, *, channel: str | None = None, state: DeliveryState | None = None
    ) -> DeliveryRecord:
        """Send the same message again. The task does not run again."""
        body = given(Redelivery, channel=channel, state=state)
        return await self._api.post(f"{_path(delivery_id)}/redeliver", body, DeliveryRecord)

    @method
    async def suppress(
        self, delivery_id: str, reason: str, *, state: DeliveryState | None = None
    ) -> DeliveryRecord:
        """Give up on a message that has not arrived."""
        body = given(Suppression, reason=reason, state=state)
        return await self._api.post(f"{_path(delivery_id)}/suppress", body, DeliveryRecord)

from typing import Annotated

from fastapi import Query

from requal.api.routing import Call, Id, Paged, Wait, new_router, refuses
from requal.contract.base import Name, Page
from requal.contract.deliveries import DeliveryFilter, DeliveryRecord, Receipt, Redelivery, Suppression
from requal.contract.states import DeliveryKind, DeliveryState
from requal.services.delivery import deliveries

router = new_router("Delivery")


@router.get("/deliveries")
async def list_deliveries(
    call: Call,
    paging: Paged,
    state: Annotated[list[DeliveryState], Query(default_factory=list, max_length=5)],
    kind: DeliveryKind | None = None,
    channel: Name | None = None,
    task_id: Name | None = None,
    incident_id: Name | None = None,
) -> Page[DeliveryRecord]:
    wanted = DeliveryFilter(state=state, kind=kind, channel=channel, task_id=task_id, incident_id=incident_id)
    return await call.read(deliveries.search, wanted, paging)


@router.get("/deliveries/{delivery_id}")
async def get_delivery_record(call: Call, delivery_id: Id, wait_seconds: Wait = 0) -> DeliveryRecord:
    """With `wait_seconds`, waits while it is pending."""
    return await call.while_connected(deliveries.watch(call.core, call.caller, delivery_id, wait_seconds))


@router.post(
    "/deliveries/{delivery_id}/redeliver",
    openapi_extra=refuses("illegal_move", "unknown_channel", "changed_since_read"),
)
async def redeliver(call: Call, delivery_id: Id, given: Redelivery) -> DeliveryRecord:
    """Send the same message again, under the same id. The task does not run again."""
    return await call.write(deliveries.redeliver, delivery_id, given)


@router.post(
    "/deliveries/{delivery_id}/suppress", openapi_extra=refuses("illegal_move", "changed_since_read")
)
async def suppress_delivery(call: Call, delivery_id: Id, given: Suppression) -> DeliveryRecord:
    """Give up on a message that has not arrived, with a reason."""
    return await call.write(deliveries.suppress, delivery_id, given)


@router.post(
    "/attempts/{attempt_id}/receipt",
    openapi_extra=refuses("wrong_attempt", "illegal_move", "already_decided"),
)
async def post_receipt(call: Call, attempt_id: Id, given: Receipt) -> DeliveryRecord:
    """After its report, a worker that delivers by itself says what became of the result."""
    return await call.write(deliveries.take_receipt, attempt_id, given)

from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.channels import Channel, ChannelRequest, SecretRotation
from requal.contract.deliveries import DeliveryRecord
from requal.services.delivery import channels

router = new_router("Channels")


@router.get("/channels")
async def list_channels(call: Call, paging: Paged) -> Page[Channel]:
    return await call.read(channels.search, paging)


@router.get("/channels/{name}")
async def get_channel(call: Call, name: Id) -> Channel:
    return await call.read(channels.get, name)


@router.put("/channels/{name}", openapi_extra=refuses("limit_reached"))
async def set_channel(call: Call, name: Id, given: ChannelRequest) -> Channel:
    """Create it, or replace its settings. A new webhook's secret is shown this once."""
    return await channels.put(call.core, call.caller, name, given)


@router.delete("/channels/{name}", openapi_extra=refuses("channel_in_use"))
async def remove_channel(call: Call, name: Id) -> Channel:
    return await call.write(channels.remove, name)


@router.post("/channels/{name}/test")
async def send_test_message(call: Call, name: Id) -> DeliveryRecord:
    """Queue a message that is tried once. Read the delivery, with `wait_seconds`, for how it went."""
    return await call.write(channels.send_test, name)


@router.post("/channels/{name}/rotate", openapi_extra=refuses("illegal_move"))
async def rotate_channel_secret(call: Call, name: Id, given: SecretRotation) -> Channel:
    return await call.write(channels.rotate, name, given)

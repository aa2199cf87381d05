"""Channels, which only admins set."""

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.channels import Channel, ChannelRequest, SecretRotation
from requal.contract.deliveries import DeliveryRecord
from requal.contract.errors import refusal
from requal.contract.states import ChannelKind
from requal.outbound import chat
from requal.rules import addresses
from requal.services.access import workspaces
from requal.services.delivery import alerts, endpoints, outbox
from requal.services.delivery.outbox import Content
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import endpoints as store
from requal.store.queries import principals, schedules
from requal.store.tables.channels import ChannelRow

_HTTP = ("http", "https")
_SETTINGS = {
    "name",
    "kind",
    "topics",
    "principal",
    "min_severity",
    "min_count",
    "remind_seconds",
    "max_tries",
}


async def put(core: Core, caller: Caller, name: str, given: ChannelRequest) -> Channel:
    caller.require("admin")
    await check(given)
    return await core.write(caller, save, name, given)


def kind_of(given: ChannelRequest) -> ChannelKind:
    return given.kind or ("webhook" if _scheme(given) in _HTTP else "apprise")


async def check(given: ChannelRequest) -> None:
    """Before `save`, and outside its transaction."""
    if kind_of(given) == "apprise":
        await chat.check(given.url)
    elif _scheme(given) in _HTTP:
        addresses.check_url(given.url)
    else:
        raise refusal("invalid_request", "url: a webhook's starts with http:// or https://.")


async def remove(work: Work, caller: Caller, name: str) -> Channel:
    """What still waits to go through it fails, visibly."""
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await endpoints.require(work, ChannelRow, name, LOCK)
    if schedule := await schedules.delivering_to(work.db, name):
        raise refusal("channel_in_use", f"Schedule {schedule!r} delivers to {name!r}. Change that first.")
    await store.delete(work.db, row)
    workspace.channels.remove(name)
    work.record(workspace, caller.name, "channel.removed", {"name": name})
    return endpoints.show(work, Channel, row, caller)


async def rotate(work: Work, caller: Caller, name: str, given: SecretRotation) -> Channel:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await endpoints.require(work, ChannelRow, name, LOCK)
    endpoints.rotate(work, caller, row, given)
    work.record(workspace, caller.name, "channel.rotated", {"name": name, **given.model_dump()})
    return endpoints.show(work, Channel, row, caller)


async def send_test(work: Work, caller: Caller, name: str) -> DeliveryRecord:
    """It takes the way of every other message, so it also shows that the outbox is being sent."""
    workspace = await workspaces.lock_to_configure(work, caller)
    await endpoints.require(work, ChannelRow, name)
    text = f"{caller.name} sent this to check that channel {name} works."
    content = Content("channel.test", "A test from Requal", text, "inbox", {"channel": name})
    delivery = outbox.send(work, outbox.add(work, "test", content, channel=name))
    work.record(workspace, caller.name, "channel.tested", {"name": name, "delivery_id": delivery.id})
    return outbox.show(work, delivery)


async def get(work: Work, caller: Caller, name: str) -> Channel:
    caller.require_reader()
    return endpoints.show(work, Channel, await endpoints.require(work, ChannelRow, name), caller)


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Channel]:
    caller.require_reader()
    rows, cursor = await work.db.page(ChannelRow, paging, order="name", newest_first=False)
    return Page(items=[endpoints.show(work, Channel, row, caller) for row in rows], next_cursor=cursor)


async def save(work: Work, caller: Caller, name: str, given: ChannelRequest) -> Channel:
    workspace = await workspaces.lock_to_configure(work, caller)
    kind = kind_of(given)
    # In an Apprise URL, even what stands for the host may be a token.
    origin = addresses.origin(given.url) if kind == "webhook" else f"{_scheme(given)}://"
    workspace.channels = sorted({*workspace.channels, name})
    if len(workspace.channels) > limits.CHANNELS:
        raise refusal("limit_reached", f"A workspace has at most {limits.CHANNELS} channels.")
    if given.principal and not await principals.access_here(work.db, given.principal):
        raise refusal("invalid_request", f"principal: {given.principal!r} has no access to this workspace.")
    row = ChannelRow.of(
        given,
        workspace=work.workspace,
        name=name,
        kind=kind,
        origin=origin,
        set_by=caller.name,
        set_at=work.now,
    )
    old = await store.find(work.db, ChannelRow, name, LOCK)
    endpoints.replace(work, caller, old, row, signed=kind == "webhook")
    work.record(workspace, caller.name, "channel.set", row.model_dump(include=_SETTINGS), origin=origin)
    await alerts.catch_up(work, row)
    return endpoints.show(work, Channel, row, caller)


def _scheme(given: ChannelRequest) -> str:
    return given.url.partition(":")[0].lower()

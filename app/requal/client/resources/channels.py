"""Channels, where results and alerts are sent."""

from collections.abc import Iterable
from typing import TypedDict, Unpack

from requal.client.api import Call
from requal.client.bodies import checked, given, listed, name
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.channels import Channel, ChannelRequest, SecretRotation
from requal.contract.deliveries import DeliveryRecord
from requal.contract.states import ChannelKind, ChannelTopic, Severity


class ChannelSettings(TypedDict, total=False):
    kind: ChannelKind | None
    topics: Iterable[ChannelTopic]
    principal: str | None
    min_severity: Severity
    min_count: int
    remind_seconds: int | None
    max_tries: int


def _path(channel: str) -> str:
    return f"/v1/channels/{name(channel, 'channel')}"


class Channels(Resource[M]):
    def list(self) -> Listing[M, Channel]:
        return Listing(self._api, "/v1/channels", Page[Channel])

    @method
    async def get(self, channel: str) -> Channel:
        return await self._api.get(_path(channel), Channel)

    @method
    async def set(self, channel: str, url: str, **settings: Unpack[ChannelSettings]) -> Channel:
        """Replaces all its settings. A new webhook's `secret` is in this answer only."""
        topics = {"topics": listed(settings["topics"])} if "topics" in settings else {}
        body = checked(ChannelRequest, {"url": url, **settings, **topics})
        return await self._api.put(_path(channel), body, Channel)

    @method
    async def delete(self, channel: str) -> Channel:
        return await self._api.delete(_path(channel), Channel)

    @method
    async def test(self, channel: str) -> DeliveryRecord:
        """Queue a test message. `deliveries.get(id, wait_seconds=…)` says how it went."""
        return await self._api.call(Call("POST", f"{_path(channel)}/test"), DeliveryRecord)

    @method
    async def rotate(self, channel: str, *, grace_seconds: int | None = None) -> Channel:
        """A new `secret`. The old one signs beside it for the grace, a day by default."""
        body = given(SecretRotation, grace_seconds=grace_seconds)
        return await self._api.post(f"{_path(channel)}/rotate", body, Channel)

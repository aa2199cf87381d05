"""For each section: what is there, what an entry comes to, and the use cases that set and remove one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from requal.contract.base import Request
from requal.contract.channels import ChannelRequest
from requal.contract.config import ChannelEntry, TargetEntry
from requal.contract.errors import invalid_request
from requal.contract.policies import PolicyRequest
from requal.contract.principals import AccessRequest
from requal.contract.schedules import ScheduleRequest
from requal.contract.targets import TargetRequest
from requal.contract.workspaces import QueueLimits, QueueSettings
from requal.rules import connections, permissions
from requal.rules.schedules import known_zone
from requal.services.access import principals
from requal.services.config.hidden import Hidden
from requal.services.delivery import channels
from requal.services.operations import policies, targets
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.schedules import schedules
from requal.services.tasks import queues
from requal.store.queries import config as store
from requal.store.queries import endpoints as endpoint_store
from requal.store.queries import policies as policy_store
from requal.store.tables.channels import ChannelRow
from requal.store.tables.policies import PolicyRow
from requal.store.tables.principals import AccessRow
from requal.store.tables.schedules import ScheduleRow
from requal.store.tables.targets import TargetRow

Given = TypeVar("Given", bound=Request)
Stored = TypeVar("Stored", bound=BaseModel)

# As the file has it. Two are equal if setting one over the other would change nothing.
Entry = dict[str, Any]


@dataclass
class Section(ABC, Generic[Given, Stored]):
    work: Work
    caller: Caller
    hidden: Hidden
    stored: dict[str, Stored] = field(default_factory=dict)

    @abstractmethod
    async def load(self) -> dict[str, Stored]: ...

    @abstractmethod
    def before(self, stored: Stored) -> Entry: ...

    @abstractmethod
    async def after(self, name: str, given: Given) -> Entry | None:
        """None if it comes to the same as having no entry."""

    @abstractmethod
    async def put(self, name: str, given: Given) -> None: ...

    @abstractmethod
    async def remove(self, name: str) -> None: ...


class Policies(Section[PolicyRequest, PolicyRow]):
    async def load(self) -> dict[str, PolicyRow]:
        return {row.name or row.id: row for row in await policy_store.policies(self.work.db)}

    def name_of(self, given: PolicyRequest) -> str:
        return given.name or policies.id_of(self.work, given)

    def before(self, stored: PolicyRow) -> Entry:
        return _entry(_request(PolicyRequest, stored))

    async def after(self, name: str, given: PolicyRequest) -> Entry:
        return _entry(given)

    async def put(self, name: str, given: PolicyRequest) -> None:
        await policies.set_policy(self.work, self.caller, given)

    async def remove(self, name: str) -> None:
        await policies.remove_policy(self.work, self.caller, self.stored[name].id)


class Targets(Section[TargetEntry, TargetRow]):
    _HIDDEN = ("lookup_url", "lookup_token")

    async def load(self) -> dict[str, TargetRow]:
        return {row.name: row for row in await store.targets(self.work.db)}

    def before(self, stored: TargetRow) -> Entry:
        shown = {field: self.hidden.shown(getattr(stored, field)) for field in self._HIDDEN}
        connection = stored.connection and connections.masked(stored.connection, stored.connection)
        return _entry(_request(TargetEntry, stored, connection=connection, **shown))

    async def after(self, name: str, given: TargetEntry) -> Entry:
        shown = {one[0]: await self.hidden.shown_after(*one) for one in self._hidden_of(name, given)}
        old = self.stored[name].connection if name in self.stored else None
        connection = given.connection and connections.masked(connections.unmasked(given.connection, old), old)
        return _entry(given.model_copy(update={**shown, "connection": connection}))

    async def put(self, name: str, given: TargetEntry) -> None:
        values = {one[0]: await self.hidden.value(*one) for one in self._hidden_of(name, given)}
        await targets.register(self.work, self.caller, name, _request(TargetRequest, given, **values))

    async def remove(self, name: str) -> None:
        await targets.remove(self.work, self.caller, name)

    def _hidden_of(self, name: str, given: TargetEntry) -> list[tuple[str, str | None, str | None]]:
        stored = self.stored.get(name)
        return [(field, getattr(given, field), getattr(stored, field, None)) for field in self._HIDDEN]


class Channels(Section[ChannelEntry, ChannelRow]):
    async def load(self) -> dict[str, ChannelRow]:
        return {row.name: row for row in await endpoint_store.channels(self.work.db)}

    def before(self, stored: ChannelRow) -> Entry:
        return _entry(_request(ChannelEntry, stored, url=self.hidden.shown(stored.url)))

    async def after(self, name: str, given: ChannelEntry) -> Entry:
        url = await self.hidden.shown_after("url", given.url, self._stored_url(name))
        kind = given.kind or channels.kind_of(await self.request(name, given))
        return _entry(given.model_copy(update={"url": url, "kind": kind}))

    async def put(self, name: str, given: ChannelEntry) -> None:
        await channels.save(self.work, self.caller, name, await self.request(name, given))

    async def remove(self, name: str) -> None:
        await channels.remove(self.work, self.caller, name)

    async def request(self, name: str, given: ChannelEntry) -> ChannelRequest:
        url = await self.hidden.value("url", given.url, self._stored_url(name))
        return _request(ChannelRequest, given, url=url)

    def _stored_url(self, name: str) -> str | None:
        return self.stored[name].url if name in self.stored else None


class Schedules(Section[ScheduleRequest, ScheduleRow]):
    async def load(self) -> dict[str, ScheduleRow]:
        return {row.name: row for row in await store.schedules(self.work.db)}

    def before(self, stored: ScheduleRow) -> Entry:
        return self._entry(stored.name, _request(ScheduleRequest, stored))

    async def after(self, name: str, given: ScheduleRequest) -> Entry:
        return self._entry(name, given.model_copy(update={"timezone": known_zone(given.timezone)}))

    async def put(self, name: str, given: ScheduleRequest) -> None:
        await schedules.put(self.work, self.caller, name, given)

    async def remove(self, name: str) -> None:
        await schedules.remove(self.work, self.caller, name)

    def _entry(self, name: str, given: ScheduleRequest) -> Entry:
        title = None if given.task.title == name else given.task.title
        permission = given.task.permission or permissions.default_snapshot(self.caller.permission)
        task = given.task.model_copy(update={"title": title, "permission": permission})
        return _entry(given.model_copy(update={"task": task}))


class Queues(Section[QueueSettings, QueueLimits]):
    async def load(self) -> dict[str, QueueLimits]:
        return dict(sorted(self.work.settings.queue_limits.items()))

    def before(self, stored: QueueLimits) -> Entry:
        return _entry(stored)

    async def after(self, name: str, given: QueueSettings) -> Entry | None:
        return _entry(given) or None

    async def put(self, name: str, given: QueueSettings) -> None:
        await queues.configure(self.work, self.caller, name, given)

    async def remove(self, name: str) -> None:
        await self.put(name, QueueSettings())


class Access(Section[AccessRequest, AccessRow]):
    async def load(self) -> dict[str, AccessRow]:
        return {row.principal: row for row in await store.access(self.work.db)}

    def before(self, stored: AccessRow) -> Entry:
        return self._entry(_request(AccessRequest, stored))

    async def after(self, name: str, given: AccessRequest) -> Entry:
        return self._entry(given)

    async def put(self, name: str, given: AccessRequest) -> None:
        whole = AccessRequest.model_validate({"groups": [], **self._entry(given)})
        await principals.declare(self.work, self.caller, name, whole)

    async def remove(self, name: str) -> None:
        await principals.revoke_access(self.work, self.caller, name)

    def _entry(self, given: AccessRequest) -> Entry:
        return _entry(
            AccessRequest(
                roles=sorted(set(given.roles)),
                permission=given.permission or permissions.default_level(given.roles),
                groups=sorted(set(given.groups or ())) or None,
            )
        )


def _entry(settings: BaseModel) -> Entry:
    return settings.model_dump(mode="json", exclude_defaults=True)


def _request(model: type[Given], source: BaseModel, **replaced: Any) -> Given:
    try:
        return model.model_validate(source.model_dump(include=set(model.model_fields)) | replaced)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None

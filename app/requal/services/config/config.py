"""Reading a workspace's settings, and making them what a document says."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from requal.contract import config as contract
from requal.contract.channels import ChannelRequest
from requal.contract.config import Config, ConfigChange, ConfigPlan, ConfigRequest
from requal.contract.errors import Refused, Unavailable, error_for, refusal
from requal.contract.problems import FieldError
from requal.rules import permissions
from requal.services.access import workspaces
from requal.services.config import sections
from requal.services.config.hidden import Hidden
from requal.services.config.sections import Section
from requal.services.delivery import channels
from requal.services.gateway.tools import Tools
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database.pool import overloaded
from requal.store.queries import config as store
from requal.store.queries import principals as principal_store

# In the order in which they are set: a channel may name a principal, and a schedule a channel.
_SECTIONS: dict[contract.Section, type[Section[Any, Any]]] = {
    "access": sections.Access,
    "channels": sections.Channels,
    "targets": sections.Targets,
    "policies": sections.Policies,
    "queues": sections.Queues,
    "schedules": sections.Schedules,
}
# These go once nothing names them. The others go first, to make room.
_REMOVED_LAST = ("channels", "access")
_NAMES_A_FIELD = re.compile(r"([a-z_][\w.]*): (.*)", re.DOTALL)


class _Step(NamedTuple):
    section: Section[Any, Any]
    place: str
    """Its path in the request."""
    change: ConfigChange
    given: Any = None


class _RolledBack(Exception):
    """Ends a dry run, which takes every step so that it meets every refusal."""

    def __init__(self, plan: ConfigPlan) -> None:
        self.plan = plan


async def get(work: Work, caller: Caller) -> Config:
    caller.require("admin")
    found: dict[str, Any] = {
        kind: {name: section.before(stored) for name, stored in section.stored.items()}
        for kind, section in (await _load(work, caller)).items()
    }
    return Config.model_validate(found | {"policies": list(found["policies"].values())})


async def apply(
    core: Core, tools: Tools, caller: Caller, given: ConfigRequest, *, dry_run: bool, prune: bool
) -> ConfigPlan:
    caller.require("admin")
    # Checking a chat URL starts a process, which no transaction may wait for.
    checked = await core.read(caller, _changed_channels, given)
    for place, request in checked.items():
        with _at(place):
            await channels.check(request)

    async def act(work: Work, caller: Caller) -> ConfigPlan:
        await principal_store.lock_all(work.db)
        work.settings = await workspaces.lock_to_configure(work, caller)
        if any(checked.get(at) != one for at, one in (await _changed_channels(work, caller, given)).items()):
            raise overloaded()  # one has changed since it was checked
        plan = await _apply(work, tools, caller, given, prune)
        if dry_run:
            raise _RolledBack(plan.model_copy(update={"applied": False}))
        return plan

    try:
        return await core.write(caller, act)
    except _RolledBack as rolled_back:
        return rolled_back.plan


async def _apply(work: Work, tools: Tools, caller: Caller, given: ConfigRequest, prune: bool) -> ConfigPlan:
    loaded = await _load(work, caller)
    steps = sorted(await _compare(loaded, given), key=_turn)
    unlisted = [step.change for step in steps if step.given is None and not prune]
    steps = [step for step in steps if step.given is not None or prune]
    for step in steps:
        with _at(step.place):
            if step.change.section == "targets" and step.given:
                tools.check_connection(caller, step.given.connection)
            await _take(step)
    steps += await _take_over_schedules(work, caller, loaded["schedules"], given, steps)
    return ConfigPlan(applied=True, changes=[step.change for step in steps], unlisted=unlisted)


async def _load(work: Work, caller: Caller) -> dict[contract.Section, Section[Any, Any]]:
    hidden = await Hidden.load(work)
    loaded = {kind: section(work, caller, hidden) for kind, section in _SECTIONS.items()}
    for section in loaded.values():
        section.stored = await section.load()
    return loaded


async def _compare(loaded: dict[contract.Section, Section[Any, Any]], given: ConfigRequest) -> list[_Step]:
    """What differs. A step with nothing given is for an entry that its section does not list."""
    steps = []
    for kind, section in loaded.items():
        if (entries := getattr(given, kind)) is None:
            continue
        unlisted = {name: section.before(stored) for name, stored in section.stored.items()}
        for name, (place, entry) in _by_name(kind, section, entries).items():
            with _at(place):
                before, after = unlisted.pop(name, None), await section.after(name, entry)
            if before != after:
                change = ConfigChange(section=kind, name=name, before=before, after=after)
                steps.append(_Step(section, place, change, entry))
        for name, before in unlisted.items():
            change = ConfigChange(section=kind, name=name, before=before, after=None)
            steps.append(_Step(section, f"{kind}.{name}", change))
    return steps


def _by_name(kind: str, section: Section[Any, Any], entries: Any) -> dict[str, tuple[str, Any]]:
    if not isinstance(section, sections.Policies):
        return {name: (f"{kind}.{name}", entry) for name, entry in entries.items()}
    named: dict[str, tuple[str, Any]] = {}
    for number, rule in enumerate(entries):
        with _at(place := f"{kind}.{number}"):
            if (name := section.name_of(rule)) in named:
                same = "name" if rule.name else "patterns and condition, and no name"
                raise refusal(
                    "invalid_request", f"An earlier rule has the same {same}. Keep one, or name them apart."
                )
        named[name] = place, rule
    return named


def _turn(step: _Step) -> tuple[int, bool]:
    """An admin is made before another is unmade, since no step may leave none."""
    kind, after = step.change.section, step.change.after
    if after is None:
        return (2, kind == "access") if kind in _REMOVED_LAST else (0, False)
    return 1, "admin" not in after.get("roles", ())


async def _take(step: _Step) -> None:
    if step.given is None:
        await step.section.remove(step.change.name)
    else:
        await step.section.put(step.change.name, step.given)
    await step.section.work.flush()


async def _changed_channels(work: Work, caller: Caller, given: ConfigRequest) -> dict[str, ChannelRequest]:
    section = sections.Channels(work, caller, await Hidden.load(work))
    section.stored = await section.load()
    requests = {}
    for step in await _compare({"channels": section}, given):
        if step.given:
            with _at(step.place):
                requests[step.place] = await section.request(step.change.name, step.given)
    return requests


async def _take_over_schedules(
    work: Work, caller: Caller, section: Section[Any, Any], given: ConfigRequest, taken: list[_Step]
) -> list[_Step]:
    """A schedule runs on the access of whoever set it. A listed one must not lose that here."""
    changed = {step.change.name for step in taken if step.change.section == "access"}
    listed = given.schedules or {}
    rows = [row for row in await store.schedules(work.db) if row.name in listed and row.set_by in changed]
    access = await principal_store.access_by_id(work.db, [row.access_id for row in rows])
    steps = []
    for row in rows:
        if permissions.backs(access[row.access_id], row.task.permission):
            continue
        change = ConfigChange(
            section="schedules", name=row.name, before={"set_by": row.set_by}, after={"set_by": caller.name}
        )
        steps.append(_Step(section, f"schedules.{row.name}", change, listed[row.name]))
        with _at(steps[-1].place):
            if caller.name in changed:
                raise refusal(
                    "illegal_move",
                    "It would run on your own access, which this lowers. Have another admin apply the file.",
                )
            await _take(steps[-1])
    return steps


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Has a refusal say where in the request its cause is."""
    try:
        yield
    except Unavailable:
        raise
    except Refused as refused:
        field, message = "", refused.problem.detail
        if errors := refused.problem.errors:
            field, message = errors[0].field, f"{errors[0].message.rstrip('.')}."
        elif found := _NAMES_A_FIELD.fullmatch(message):
            field, message = found.groups()
        error = FieldError(field=f"{place}.{field}" if field else place, message=message)
        located = {"detail": f"{error.field}: {message}", "errors": [error]}
        raise error_for(refused.problem.model_copy(update=located)) from None

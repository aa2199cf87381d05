"""Workspaces, and their capacity."""

from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.workspaces import Workspace, WorkspaceSettings
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.queries import tasks
from requal.store.queries import workspaces as store
from requal.store.tables.workspaces import WorkspaceRow


async def lock_to_configure(work: Work, caller: Caller) -> WorkspaceRow:
    caller.require("admin")
    return await store.lock(work.db)


async def reconsider_blocked(work: Work) -> None:
    await tasks.unpark_all(work.db)
    work.topics.add(Topics.room(work.workspace))


async def configure(work: Work, caller: Caller, given: WorkspaceSettings) -> Workspace:
    workspace = work.settings = await lock_to_configure(work, caller)
    workspace.capacity = given.capacity
    work.record(workspace, caller.name, "workspace.configured", {"capacity": given.capacity})
    work.topics.add(Topics.room(work.workspace))
    return await get(work, caller)


async def get(work: Work, caller: Caller) -> Workspace:
    caller.require_reader()
    return Workspace(
        name=work.workspace, capacity=work.settings.capacity, occupied=await store.occupied(work.db)
    )


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Workspace]:
    caller.require("admin")
    found = [
        Workspace(name=name, capacity=capacity, occupied=occupied)
        for name, capacity, occupied in await store.after(work.db, paging)
    ]
    return page_of(found, paging, lambda workspace: workspace.name)


async def exists(work: Work, caller: Caller) -> bool:
    caller.require("admin")
    return await store.exists(work.db)


def require_channel(work: Work, name: str | None) -> None:
    if name is not None and name not in work.settings.channels:
        raise refusal("unknown_channel", f"There is no channel {name!r}. Ask an admin to set it up.")

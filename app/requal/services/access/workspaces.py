"""Workspaces, with their capacity and budget."""

from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.usage import Budget
from requal.contract.workspaces import Workspace, WorkspaceSettings
from requal.rules.budgets import Amounts, for_ledger, spent, total
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.queries import tasks, usage
from requal.store.queries import workspaces as store
from requal.store.tables.workspaces import WorkspaceRow


async def lock_to_configure(work: Work, caller: Caller) -> WorkspaceRow:
    caller.require("admin")
    return await store.lock(work.db)


async def create_if_used(work: Work) -> None:
    """With its first event or worker, so that a dry run, a question or a refusal creates nothing."""
    if not work.workspace_exists and (work.events or work.sightings):
        await store.lock(work.db)


async def reconsider_blocked(work: Work) -> None:
    await tasks.unpark_all(work.db)
    work.topics.add(Topics.room(work.workspace))


async def configure(work: Work, caller: Caller, given: WorkspaceSettings) -> Workspace:
    workspace = work.settings = await lock_to_configure(work, caller)
    # A released client knows only the capacity, and must not remove a budget by setting that.
    if given.model_fields_set != {"budget"}:
        workspace.capacity = given.capacity
    before = workspace.budget
    if "budget" in given.model_fields_set:
        workspace.budget = Budget.model_validate(given.budget) if given.budget else None
    data = {"capacity": workspace.capacity, "budget": for_ledger(workspace.budget)}
    work.record(workspace, caller.name, "workspace.configured", data)
    work.topics.add(Topics.room(work.workspace))
    shown = await get(work, caller)
    if shown.budget != before and (
        reached := spent(
            "workspace", shown.name, shown.budget, Amounts.of(shown.usage_today), work.now.date()
        )
    ):
        work.symptoms.append(reached.symptom())
    return shown


async def get(work: Work, caller: Caller) -> Workspace:
    caller.require_reader()
    used = await usage.daily(work.db, work.now.date(), work.now.date())
    return Workspace(
        name=work.workspace,
        capacity=work.settings.capacity,
        occupied=await store.occupied(work.db),
        budget=work.settings.budget,
        usage_today=total([amounts for _, _, amounts in used]).usage,
    )


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Workspace]:
    caller.require("admin")
    found = await store.after(work.db, paging, work.now.date())
    return page_of(found, paging, lambda workspace: workspace.name)


async def exists(work: Work, caller: Caller) -> bool:
    caller.require("admin")
    return await store.exists(work.db)


def require_channel(work: Work, name: str | None) -> None:
    if name is not None and name not in work.settings.channels:
        raise refusal("unknown_channel", f"There is no channel {name!r}. Ask an admin to set it up.")

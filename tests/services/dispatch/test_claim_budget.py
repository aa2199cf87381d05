"""A claim's budget covers all that it carries, and no task loses anything for the sake of another."""

import asyncio

import pytest

from requal.contract import limits
from tests.harness.actors import Actor

TEXT = "x" * 15_000


@pytest.fixture(autouse=True)
def room_for_two(monkeypatch):
    monkeypatch.setattr(limits, "CLAIM_BYTES", 40_000)
    monkeypatch.setattr(limits, "ASSIGNMENT_BYTES", 40_000)


async def an_input(admin, task):
    await admin.create(task, input=TEXT)


async def a_checkpoint(admin, task):
    await admin.create(task)
    await admin.act(await admin.claim(task), "yield", checkpoint=TEXT)


async def an_error(admin, task):
    await admin.create(task, max_attempts=2, backoff_seconds=0)
    await admin.run(task, "failed", error=TEXT)


async def an_answer(admin, task):
    await admin.create(task)
    question = await admin.act(held := await admin.claim(task), "questions", text="Which?")
    issued = await admin.post("/v1/principals", name=f"approver-{task}", roles=["approver"])
    await Actor(admin.http, issued.token).post(f"/v1/questions/{question.id}/answer", answer=TEXT)
    await admin.act(held, "yield")


async def an_output(admin, task, field="output"):
    await admin.create(f"before-{task}")
    await admin.run(f"before-{task}", **{field: TEXT})
    await admin.create(task, prerequisites=[{"task": f"before-{task}"}])


async def a_summary(admin, task):
    await an_output(admin, task, "summary")


@pytest.mark.parametrize("create_with", [an_input, a_checkpoint, an_error, an_answer, an_output, a_summary])
async def test_a_claim_takes_only_the_tasks_that_it_can_carry_whole(admin, worker, create_with):
    for task in "abc":
        await create_with(admin, task)
    for expected in (["a", "b"], ["c"]):
        taken = await worker.pull(max_tasks=100)
        assert [held.task.id for held in taken] == expected
        assert all(TEXT in str(held) for held in taken)


@pytest.mark.parametrize("by_name", [False, True])
async def test_claims_that_come_together_each_get_their_task_whole(admin, worker, by_name):
    async def claim(task):
        return await worker.claim(task) if by_name else (await worker.pull())[0]

    for task in (tasks := "abcdefgh"):
        await an_output(admin, task)
    taken = await asyncio.gather(*map(claim, tasks))
    assert sorted((held.task.id, held.upstream[0].output) for held in taken) == [(id_, TEXT) for id_ in tasks]


async def test_a_task_larger_than_the_budget_goes_alone_and_in_its_turn(admin, worker):
    for task, size in [("a", 1), ("b", 50_000), ("c", 1)]:
        await admin.create(task, input="x" * size)
    assert [[held.task.id for held in await worker.pull(max_tasks=3)] for _ in range(3)] == [
        ["a"],
        ["b"],
        ["c"],
    ]

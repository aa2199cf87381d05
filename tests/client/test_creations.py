"""Calls of `tasks.create` at one moment share a request, and must behave as if each had gone alone."""

import asyncio

import pytest

from requal import AsyncClient, Conflict, InvalidRequest, Unreachable
from tests.client.support import DROP, HANG


@pytest.fixture
def kind():
    return AsyncClient


def paths(proxy):
    return [request.path for request in proxy.seen]


async def test_each_caller_gets_its_own_task_from_one_request(client, proxy):
    tasks = await asyncio.gather(*(client.tasks.create(f"Task {n}", input=n) for n in range(16)))
    assert [(task.title, task.input) for task in tasks] == [(f"Task {n}", n) for n in range(16)]
    await client.tasks.create("Alone")
    assert paths(proxy) == ["/v1/tasks/batch", "/v1/tasks"]


async def test_a_refusal_reaches_only_the_caller_that_it_is_about(client, admin, server):
    await admin.tasks.create("Taken", id="taken")
    fields = [{"id": "a"}, {"id": "taken"}, {"prerequisites": ["nothing"]}, {"id": "b"}]
    first, taken, unknown, last = await asyncio.gather(
        *(client.tasks.create("t", **one) for one in fields), return_exceptions=True
    )
    assert (first.id, type(taken), type(unknown), last.id) == ("a", Conflict, InvalidRequest, "b")
    assert await server.count("tasks") == 3


async def test_a_dropped_reply_creates_each_task_once(client, proxy, server):
    proxy.cue("/batch", DROP)
    tasks = await asyncio.gather(*(client.tasks.create("t") for _ in range(3)))
    assert len({task.id for task in tasks}) == await server.count("tasks") == 3


async def test_with_no_answer_none_is_sent_again_under_another_key(client, proxy, server):
    proxy.cue("/batch", DROP)
    tasks = client.with_options(retry_seconds=0).tasks
    errors = await asyncio.gather(tasks.create("a"), tasks.create("b"), return_exceptions=True)
    assert [(type(error), error.may_have_arrived) for error in errors] == [(Unreachable, True)] * 2
    assert (paths(proxy), await server.count("tasks")) == (["/v1/tasks/batch"], 2)


async def test_a_caller_that_is_cancelled_takes_no_other_with_it(client, proxy):
    proxy.cue("/batch", HANG)
    tasks = client.with_options(timeout=1).tasks
    leaving, staying = asyncio.create_task(tasks.create("a")), asyncio.create_task(tasks.create("b"))
    await proxy.wait_for("/batch")
    leaving.cancel()
    assert (await staying).title == "b"


async def test_an_input_is_sent_as_it_was_at_the_call(client):
    shared = {}

    async def create(number):
        shared["n"] = number
        return await client.tasks.create("t", input=shared)

    assert [task.input["n"] for task in await asyncio.gather(*map(create, range(3)))] == [0, 1, 2]

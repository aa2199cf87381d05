"""Calls of `tasks.review` at one moment share a request, and must behave as if each had gone alone."""

import asyncio

import pytest

from requal import AsyncClient


@pytest.fixture
def kind():
    return AsyncClient


async def test_each_caller_gets_its_own_review_or_refusal(server, proxy, client, pm):
    runner = await server.actor("runner", "worker")
    for task in "abc":
        await pm.create(task)
    a, b, _ = [await runner.run(task) for task in "abc"]
    accepted, rejected, refused = await asyncio.gather(
        client.tasks.review("a", a.id, "accept"),
        client.tasks.review("b", b.id, "reject", comment="No."),
        client.tasks.review("c", a.id, "accept"),
        return_exceptions=True,
    )
    assert (accepted.report_id, rejected.comment, refused.code) == (a.id, "No.", "report_superseded")
    assert [request.path for request in proxy.seen] == ["/v1/batch/reviews"]

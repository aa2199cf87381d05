"""Every kind of worker gets the upstream outputs that its assignment had no room for."""

import asyncio
import json
import sys

import pytest

from requal import AsyncClient, Worker
from requal.adapters.coding import prompt
from requal.contract import limits
from requal.contract.attempts import Assignment
from requal.worker import run_command
from tests.worker.support import report_of

OUTPUTS = {task: task * 100 for task in "abc"}


@pytest.fixture(autouse=True)
async def join(pm, worker, monkeypatch):
    monkeypatch.setattr(limits, "ASSIGNMENT_BYTES", 150)
    for task, output in OUTPUTS.items():
        await pm.create(task)
        await worker.run(task, output=output)
    await pm.create("join", prerequisites=[{"task": task} for task in OUTPUTS])


def on_a_thread(job):
    return job.upstream


async def on_a_loop(job):
    return job.upstream


def as_a_command(job):
    stdin = json.loads(run_command(job, [sys.executable, "-c", "print(input())"], echo=False).tail)
    return {bound["task"]: bound["output"] for bound in stdin["upstream"]}


def in_a_prompt(job):
    return {task: output for task, output in OUTPUTS.items() if output in prompt.compose(job.assignment, [])}


@pytest.mark.parametrize("handler", [on_a_thread, on_a_loop, as_a_command, in_a_prompt])
async def test_a_handler_sees_every_output(start, pm, handler):
    start(handler)
    assert (await report_of(pm, "join")).output == OUTPUTS


async def test_so_does_one_that_is_handed_its_assignment(server, pm, worker):
    assignment = Assignment.model_validate(await worker.claim("join"))
    assert sum(bound.output_omitted for bound in assignment.upstream) == 2
    await asyncio.to_thread(Worker(on_a_thread, url=server.url).run, assignment)
    assert (await report_of(pm, "join")).output == OUTPUTS


async def test_so_does_a_client_that_claims_by_itself(server, worker):
    async with AsyncClient(server.url, worker.token) as client:
        (attempt,) = await client.attempts.claim()
    assert {bound.task: bound.output for bound in attempt.assignment.upstream} == OUTPUTS

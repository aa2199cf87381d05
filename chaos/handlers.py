"""The work of a task, as a user would write it: once for threads, and once for an event loop."""

import asyncio
import json
import random
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from chaos.checker.evidence import Json, Wake
from requal.client.effects import Permit
from requal.worker import AsyncJob, Job

_HTTP: Json = {"timeout": 2, "trust_env": False, "verify": False}  # plain HTTP: load no certificates
# Between the permission and the request, so that a worker can be frozen or killed while it holds one.
_AIM_SECONDS = 0.1


class Post(NamedTuple):
    """Where a worker acts."""

    target_url: str
    wakes: Path


def on_threads(post: Post) -> Callable[[Job], Any]:
    http = httpx.Client(base_url=post.target_url, **_HTTP)

    def send(permit: Permit) -> httpx.Response:
        time.sleep(random.uniform(0, _AIM_SECONDS))
        return http.post(**_request(permit))

    def handle(job: Job) -> Any:
        _note_wake(post, job)
        job.read()
        job.checkpoint(job.task.attempt)
        job.sleep(job.input["seconds"])
        return _output(job, [job.effect(send, **effect) for effect in job.input["effects"]])

    return handle


def on_a_loop(post: Post) -> Callable[[AsyncJob], Awaitable[Any]]:
    http = httpx.AsyncClient(base_url=post.target_url, **_HTTP)

    async def send(permit: Permit) -> httpx.Response:
        await asyncio.sleep(random.uniform(0, _AIM_SECONDS))
        return await http.post(**_request(permit))

    async def handle(job: AsyncJob) -> Any:
        _note_wake(post, job)
        await job.read()
        await job.checkpoint(job.task.attempt)
        await asyncio.sleep(job.input["seconds"])
        return _output(job, [await job.effect(send, **effect) for effect in job.input["effects"]])

    return handle


def _note_wake(post: Post, job: Job | AsyncJob) -> None:
    with post.wakes.open("a") as file:  # one write, so that the lines of all workers stay whole
        file.write(json.dumps(Wake(time.time(), job.task.id, job.id)) + "\n")


def _request(permit: Permit) -> Json:
    body = {"effect": permit.arguments["effect"], "operation_id": permit.operation_id, "send": permit.send}
    return {"url": permit.arguments["path"], "json": body, "headers": permit.headers}


def _output(job: Job | AsyncJob, receipts: list[Any]) -> Json:
    if job.task.attempt <= job.input["failures"]:
        raise RuntimeError("This attempt was planned to fail, after its effects.")
    return {"attempt": job.task.attempt, "receipts": receipts}

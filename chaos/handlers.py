"""The work of a task, which follows the plan in its input. It is written once, for threads and for a loop."""

import asyncio
import inspect
import json
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx

from chaos.checker.evidence import Json, Wake
from requal.client.effects import Permit
from requal.contract.errors import Refused
from requal.worker import AsyncJob, Job

_HTTP: Json = {"timeout": 2, "trust_env": False, "verify": False}  # plain HTTP: load no certificates
# Between the permission and the request, so that a worker can be frozen or killed while it holds one.
_AIM_SECONDS = 0.1
# How long an agent waits for each try at a door. It may hang up on the first, which recalls no send.
_FIRST_TRY_SECONDS = (0.05, 5, 5)
_FURTHER_TRIES_SECONDS = (5, 5, 5)


class Post(NamedTuple):
    """Where a worker acts."""

    target_url: str
    wakes: Path


class _Calls(NamedTuple):
    """Each returns its result on a thread, and an awaitable on a loop."""

    send: Callable[[Permit], Any]
    post: Callable[..., Any]
    sleep: Callable[[float], Any]


def on_threads(post: Post) -> Callable[[Job], Any]:
    http = httpx.Client(base_url=post.target_url, **_HTTP)

    def send(permit: Permit) -> httpx.Response:
        time.sleep(random.uniform(0, _AIM_SECONDS))
        return http.post(**_request(permit))

    def handle(job: Job) -> Any:
        try:
            _work(post, job, _Calls(send, http.post, job.sleep)).send(None)
        except StopIteration as finished:
            return finished.value
        raise RuntimeError("Work on a thread has awaited something.")

    return handle


def on_a_loop(post: Post) -> Callable[[AsyncJob], Awaitable[Any]]:
    http = httpx.AsyncClient(base_url=post.target_url, **_HTTP)

    async def send(permit: Permit) -> httpx.Response:
        await asyncio.sleep(random.uniform(0, _AIM_SECONDS))
        return await http.post(**_request(permit))

    async def handle(job: AsyncJob) -> Any:
        return await _work(post, job, _Calls(send, http.post, asyncio.sleep))

    return handle


async def _done(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _work(post: Post, job: Job | AsyncJob, calls: _Calls) -> Json:
    plan = job.input
    with post.wakes.open("a") as file:  # one write, so that the lines of all workers stay whole
        file.write(json.dumps(Wake(time.time(), job.task.id, job.id)) + "\n")
    if plan.get("checks_in"):  # not every task, since each call takes time from the faults
        await _done(job.read())
        await _done(job.checkpoint(job.task.attempt))
    if "children" in plan:
        await _delegate(job, calls)
    if "tokens" in plan:  # and goes on, whatever it is told
        await _done(job.heartbeat(usage={"input_tokens": plan["tokens"]}))
    await _done(calls.sleep(plan["seconds"]))
    if "rejects" in plan:
        is_good = job.upstream[job.task.judges or ""]["attempt"] > plan["rejects"]
        await _done(job.review("accept" if is_good else "reject"))
    receipts = [await _done(job.effect(calls.send, **effect)) for effect in plan.get("effects", [])]
    for payment in plan.get("payments", []):
        receipts += [await _pay(job, calls, payment) for _ in range(payment["times"])]
    if job.task.attempt <= plan["failures"]:
        raise RuntimeError("This attempt was planned to fail, after its effects.")
    return {"attempt": job.task.attempt, "receipts": receipts}


async def _delegate(job: Job | AsyncJob, calls: _Calls) -> None:
    """Each attempt asks for all the children again, in two calls between which a stop can come."""
    first, *rest = job.input["children"]
    await _done(job.create_children([first]))
    await _done(calls.sleep(job.input["seconds"]))
    await _done(job.create_children([first, *rest]))
    await _done(job.wait_for_children())
    if job.input.get("is_greedy"):
        with suppress(Refused):
            await _done(job.create_children([{**first, "title": f"{job.task.title}-extra"}]))


async def _pay(job: Job | AsyncJob, calls: _Calls, payment: Json) -> Any:
    """At a door it behaves like an SDK with no idempotency key: whatever goes wrong, it asks again."""
    target, arguments, variables = payment["target"], {"body": payment["body"]}, job.environment()
    if payment["door"] == "send":
        action = "pay" if target == "gateway-tools" else "POST /pay"
        sending = job.send(
            key=payment["key"], target=target, action=action, arguments=arguments, wait_seconds=5
        )
        return await _done(sending)
    url, body = f"{variables['REQUAL_URL']}/gateway/{target}", payment["body"]
    if payment["door"] == "mcp":
        call = {"name": "pay", "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    else:
        url += "/pay"
    headers = {
        "authorization": f"Bearer {variables['REQUAL_TOKEN']}",
        "accept": "application/json, text/event-stream",
        "prefer": "wait=2",
    }
    for seconds in (random.choice(_FIRST_TRY_SECONDS), *_FURTHER_TRIES_SECONDS):
        with suppress(httpx.TransportError):
            response = await _done(calls.post(url, json=body, headers=headers, timeout=seconds))
            if response.is_success and "receipt" in response.text:
                return response.json()
        await _done(calls.sleep(random.uniform(0, 0.3)))
    raise RuntimeError("The gateway gave no receipt.")


def _request(permit: Permit) -> Json:
    return {"url": permit.arguments["path"], "json": permit.arguments["body"], "headers": permit.headers}

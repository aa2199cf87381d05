"""What the tests of faults share: work in bulk, and patience."""

import asyncio
import secrets

import httpx

from requal.contract import limits
from requal.contract.errors import Unavailable


async def create_many(actor, count, prefix="t", **spec):
    ids = [f"{prefix}{number}" for number in range(count)]
    for start in range(0, count, limits.BATCH_ITEMS):
        tasks = [{"id": id_, "title": id_, **spec} for id_ in ids[start : start + limits.BATCH_ITEMS]]
        await actor.post("/v1/tasks/batch", tasks=tasks)
    return ids


async def claim_many(worker, count, **claim):
    held = []
    while len(held) < count:
        held += await worker.pull(max_tasks=min(count - len(held), limits.CLAIM_TASKS), **claim)
    return held


async def post_until_answered(actor, path, /, **body):
    """Post until there is an answer, under one Idempotency-Key, as a client should."""
    headers = {"Idempotency-Key": secrets.token_hex(8)}
    while True:
        try:
            return await actor.call("POST", path, json=body, headers=headers)
        except (Unavailable, httpx.TransportError):
            await asyncio.sleep(0.1)


async def health(server, part):
    checks = (await server.http.get("/health")).json()["checks"]
    return checks.get(part, {}).get("status")


async def is_well(server, part):
    return await health(server, part) == "pass"

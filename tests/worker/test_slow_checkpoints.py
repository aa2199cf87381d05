import asyncio
import json
import sys

import httpx
from starlette.requests import Request
from starlette.responses import Response

from requal.worker import run_command
from tests.harness.server import listening
from tests.worker.support import lease_renewed

WRITES_A_CHECKPOINT = (
    "import os, time; open(os.environ['REQUAL_CHECKPOINT_FILE'], 'w').write('1'); time.sleep(60)"
)


async def test_no_lease_waits_behind_a_checkpoint_that_is_slow_to_arrive(start, server, pm, stack):
    delayed, let_through = asyncio.Event(), asyncio.Event()

    async def slow_for_checkpoints(scope, receive, send):
        request = Request(scope, receive)
        body = await request.body()
        if any(item.get("checkpoint") for item in json.loads(body or "{}").get("items", [])):
            delayed.set()
            await let_through.wait()
        answer = await http.request(request.method, scope["path"], content=body, headers=request.headers.raw)
        await Response(answer.content, answer.status_code)(scope, receive, send)

    http = httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=None)
    await stack.enter_async_context(http)
    url = await stack.enter_async_context(listening(slow_for_checkpoints))
    await pm.create("dev", lease_seconds=1)
    running = start(
        lambda job: run_command(job, [sys.executable, "-c", WRITES_A_CHECKPOINT]), url=url, max_tasks=1
    )
    await delayed.wait()
    for _ in range(2):
        await server.lapse(0.9)
        await lease_renewed(server)

    let_through.set()
    await running.stop(drain=False)
    assert await server.count("payloads WHERE kind = 'checkpoint'") == 1

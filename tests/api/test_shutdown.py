import asyncio
import socket

import httpx
import uvicorn

from requal.api.middleware import RequestLog


async def test_a_request_that_outlasts_a_shutdown_is_told_to_try_again():
    async def hang(*_):
        server.should_exit = True
        await asyncio.Event().wait()

    app = RequestLog(hang, metrics=None)
    server = uvicorn.Server(
        uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=0)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1/claims"
        async with httpx.AsyncClient(timeout=60, verify=False, trust_env=False) as http:
            answer, _ = await asyncio.gather(http.post(url), server.serve([listener]))

    assert (answer.status_code, answer.json()["code"]) == (503, "database_unavailable")
    assert "may or may not have taken effect" in answer.json()["detail"]

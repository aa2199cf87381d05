"""What the gateway adds to a direct call to the same target, and its memory under slow sends."""

import asyncio
import http.client
import itertools
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from benchmarks.bench.stage import Server, Stage
from requal import Client

CALLS, RULES, SLOW_SENDS, WAVES = 100, 200, 200, 3
_numbers = itertools.count()


def measure(stage: Stage) -> dict[str, float]:
    command = [sys.executable, "-m", __name__]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as target,
        stage.fresh_server() as server,
    ):
        try:
            return _measure(server, target.stdout.readline().strip())
        finally:
            target.kill()


def _measure(server: Server, target_url: str) -> dict[str, float]:
    with Client(server.url, server.admin) as admin:
        admin.secrets.set("KEY", "a-key-of-the-usual-length-0123456789")
        connection = {"kind": "http", "url": target_url, "headers": {"Authorization": "Bearer ${KEY}"}}
        admin.targets.set("pay", connection={**connection, "timeout_seconds": 120})
        admin.policies.set("allow", target="pay", action="POST *", when="int(arguments.body.amount) >= 0")
        token = admin.attempts.claim_task(admin.tasks.create("t", lease_seconds=3_600).id).assignment.token
        figures = _added(server, target_url, token, "")
        for number in range(1, RULES):  # each matches every call's action, so its condition has to run
            when = f"has(arguments.query.force) || arguments.body == {{'amount': -{number}}}"
            admin.policies.set("forbid", target="pay", when=when)
        figures |= _added(server, target_url, token, f", {RULES} rules")
        for rule in admin.policies.list().all():
            if rule.decision == "forbid":
                admin.policies.delete(rule.id)
        return figures | _memory(server, token)


def _added(server: Server, target_url: str, token: str, label: str) -> dict[str, float]:
    """Calls alternate, so that both ways meet the same noise."""
    figures = {}
    with closing(_connect(target_url)) as direct, closing(_connect(server.url)) as gateway:
        for name, method in (("write", "POST"), ("read", "GET")):
            cpu_before = sum(server.process.cpu_times()[:2])
            pairs = [
                (_call(direct, method, "/r", token), _call(gateway, method, "/gateway/pay/r", token))
                for _ in range(CALLS)
            ]
            alone, through = map(statistics.median, zip(*pairs, strict=True))
            figures[f"{name} adds ms{label}"] = 1000 * (through - alone)
            figures[f"{name} cpu ms{label}"] = (
                1000 * (sum(server.process.cpu_times()[:2]) - cpu_before) / CALLS
            )
    return figures


def _memory(server: Server, token: str) -> dict[str, float]:
    def send() -> None:
        with closing(_connect(server.url)) as gateway:
            _call(gateway, "POST", "/gateway/pay/slow", token)

    figures = {"MB before slow sends": server.process.memory_info().rss / 1e6}
    with ThreadPoolExecutor(SLOW_SENDS) as threads:
        for wave in range(1, WAVES + 1):
            sends, peak = [threads.submit(send) for _ in range(SLOW_SENDS)], 0
            while not all(one.done() for one in sends):
                peak = max(peak, server.process.memory_info().rss)
                time.sleep(0.1)
            for one in sends:
                one.result()
            figures[f"MB at peak of wave {wave}"] = peak / 1e6
    return figures


def _connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(urlsplit(url).netloc)


def _call(connection: http.client.HTTPConnection, method: str, path: str, token: str) -> float:
    body = json.dumps({"amount": next(_numbers)}).encode() if method == "POST" else None
    started = time.perf_counter()
    connection.request(method, path, body, {"X-API-Key": token, "Content-Type": "application/json"})
    answer = connection.getresponse()
    content = answer.read()
    if answer.status != 200:
        raise RuntimeError(f"{method} {path} answered {answer.status}: {content}")
    return time.perf_counter() - started


async def _serve_target() -> None:
    from aiohttp import web

    all_arrived = asyncio.Barrier(SLOW_SENDS)

    async def answer(request: web.BaseRequest) -> web.Response:
        await request.read()
        if request.path == "/slow":
            await all_arrived.wait()
        return web.json_response({"id": "re_1", "status": "succeeded"})

    server = await asyncio.get_running_loop().create_server(web.Server(answer), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve_target())

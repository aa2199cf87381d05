"""Schemathesis over the whole spec, against a server that holds real records and whose watchdog is off."""

import asyncio
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from requal.contract import limits
from tests.api.access.test_every_route import TABLES
from tests.api.access.world import World
from tests.client.support import Listener
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment
from tests_heavy.fuzz.support import EXAMPLES, SEED

PHASES = os.environ.get("REQUAL_FUZZ_PHASES", "examples,fuzzing")
CASES = {route: case for cases in TABLES.values() for route, case in cases.items()}
# These hold up dispatch or end attempts, so they come after the others.
DISRUPTIVE = "^/v1/(restoration|workspace$|queues/|policies|config)"
RECORDS_FOR_EACH_WRITE = 3
_CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


async def plan_for(world, route):
    case = CASES[route]
    records = []
    for _ in range(1 if route.startswith("GET") else RECORDS_FOR_EACH_WRITE) if case.prepare else ():
        path, body = await case.prepare(world)
        records.append({"path": path, "body": body or case.body or {}, "headers": case.headers or {}})
    caller = next(who for who in ("admin", "worker", "coordinator") if who in case.allowed)
    return {
        "token": world.cast[caller].token,
        "records": records or [{"path": {}, "body": {}, "headers": {}}],
    }


def fuzz(url, directory, *selection):
    program = environment("schemathesis", ["schemathesis==4.32.5"]) / "bin/st"
    options = [
        *(
            f"--checks={','.join(_CHECKS)}",
            f"--phases={PHASES}",
            f"--seed={SEED}",
            f"--max-examples={EXAMPLES}",
        ),
        *("--no-shrink", "--generation-database=none", "--suppress-health-check=all", "--warnings=off"),
        *("--generation-with-security-parameters=false", "--max-redirects=0", "--request-timeout=60"),
    ]
    variables = {
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("hooks.py")),
        "REQUAL_FUZZ_PLAN": str(directory / "plan.json"),
    }
    command = [program, "run", f"{url}/openapi.json", f"--url={url}", "--no-color", *options, *selection]
    run = subprocess.run(command, cwd=directory, env=variables, capture_output=True, text=True)
    return "" if run.returncode == 0 else run.stdout + run.stderr


@pytest.mark.timeout(2 * BUILD_TIMEOUT_SECONDS)
async def test_no_request_gets_a_500_or_an_answer_that_the_spec_does_not_describe(server, tmp_path):
    spec = (await server.http.get("/openapi.json")).json()
    routes = {f"{method.upper()} {path}" for path, methods in spec["paths"].items() for method in methods}
    world = await World.create(server)
    async with Listener().running() as receiver:
        plan = {
            "routes": {route: await plan_for(world, route) for route in sorted(routes)},
            "receiver": receiver.url,
            "longest_wait": limits.WAIT_SECONDS,
            "answers": str(tmp_path / "answers"),
        }
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        await server.sql("UPDATE attempts SET lease_expires_at = deadline_at WHERE ended_at IS NULL")
        failures = [
            await asyncio.to_thread(fuzz, server.url, tmp_path, f"--{which}-path-regex={DISRUPTIVE}")
            for which in ("exclude", "include")
        ]
    assert not any(failures), "\n".join(failures)
    assert receiver.seen == []

    answers = [line.split(" ", 1) for line in (tmp_path / "answers").read_text().splitlines()]
    print(f"{len(answers)} requests to {len(routes)} routes: {Counter(status for status, _ in answers)}")
    never_served = routes - {route for status, route in answers if status.startswith("2")}
    assert never_served == set()

"""Every route, tried with every role, no token, another workspace's token and another attempt's token."""

import importlib
import re
from pathlib import Path

import pytest

from requal.api.app import App
from tests.api.access.world import World

TABLES = {
    path.stem: importlib.import_module(f"tests.api.access.{path.stem}").CASES
    for path in sorted(Path(__file__).parent.glob("cases_*.py"))
}


def test_the_tables_have_every_route_and_no_other():
    routes = {
        f"{method} {route.path_format}" for route in App(None).routes for method in route.methods - {"HEAD"}
    }
    assert {route for cases in TABLES.values() for route in cases} == routes - {"GET /openapi.json"}


@pytest.mark.parametrize("table", TABLES)
async def test_each_route_serves_those_it_should_and_refuses_the_rest(server, table):
    world = await World.create(server)
    wrong = []
    for route, case in TABLES[table].items():
        request = await prepare(world, route, case)
        events = await server.count("events")
        for who in world.cast.keys() - case.allowed:
            expected = 401 if who in ("no token", "bad token") else 403
            if (status := await status_of(world.cast[who], request)) != expected:
                wrong.append(f"{route} answered {status} to {who}, not {expected}")
        # An outsider that names its own workspace must not reach what lives in this one.
        if (
            re.search(r"{\w+_id}", route)
            and (status := await status_of(world.cast["other workspace"].within("elsewhere"), request)) < 400
        ):
            wrong.append(f"{route} answered {status} across workspaces")
        if await server.count("events") != events:
            wrong.append(f"{route} changed something for a caller that it refused")

        for number, who in enumerate(sorted(case.allowed)):
            if number and not route.startswith("GET"):
                request = await prepare(world, route, case)
            if (status := await status_of(world.cast[who], request)) >= 300:
                wrong.append(f"{route} answered {status} to {who}, who may call it")
    assert wrong == []


async def prepare(world, route, case):
    method, path = route.split()
    parameters, body = await case.prepare(world) if case.prepare else ({}, None)
    return method, path.format(**parameters), body or case.body, case.headers


async def status_of(actor, request):
    method, path, body, headers = request
    response = await actor.send(method, path, json=body, headers=headers)
    if (
        path.startswith("/v1/batch/")
        and response.is_success
        and (problem := response.json()["items"][0]["problem"])
    ):
        return problem["status"]
    return response.status_code

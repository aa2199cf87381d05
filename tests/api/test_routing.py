"""What is added to a route or to the app in FastAPI's usual way takes effect, or stops the start."""

import httpx
import pytest
from fastapi import Depends, Response

from requal.api import direct
from requal.api.app import App
from requal.api.problems import respond
from requal.api.routing import Call, new_router
from requal.contract.errors import refusal
from requal.contract.tasks import Task, TaskSpec
from requal.services.tasks import creation
from tests.harness.actors import Actor, refused


async def only_admins(call: Call):
    call.caller.require("admin")


async def create_task(call: Call, given: TaskSpec) -> Task:
    return await creation.submit(call.core, call.caller, given)


async def with_a_parameter(call: Call, given: TaskSpec, dry_run: bool = False) -> Task: ...


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://requal")


async def test_a_routes_dependencies_guard_it(server, admin, pm):
    router, app = new_router("Tasks"), App(server.replica.services)
    router.post("/guarded", dependencies=[Depends(only_admins)])(create_task)
    app.router.routes += router.routes
    async with client_of(app) as http:
        with refused("role_required"):
            await Actor(http, pm.token).post("/v1/guarded", title="t")
        assert await server.count("tasks") == 0
        assert (await Actor(http, admin.token).post("/v1/guarded", title="t")).title == "t"


@pytest.mark.parametrize(
    ("endpoint", "options", "named"),
    [
        (create_task, {"dependencies": [Depends(only_admins)]}, "dependencies"),
        (create_task, {"response_model_exclude": {"input"}}, "response_model_exclude"),
        (create_task, {"response_class": Response}, "response_class"),
        (with_a_parameter, {}, "dry_run"),
    ],
)
def test_a_direct_route_that_asks_for_more_is_refused_at_start_up(endpoint, options, named):
    router = new_router("Tasks")
    router.post("/tasks", name="create_task", **options)(endpoint)
    with pytest.raises(TypeError, match=named):
        direct.busiest(router.routes)


async def test_middleware_guards_the_direct_routes_too(server, pm):
    app = App(server.replica.services)

    @app.middleware("http")
    async def closed(request, call_next):
        return respond(refusal("no_access", "Closed."))

    async with client_of(app) as http:
        with refused("no_access"):
            await Actor(http, pm.token).create("a")

"""Plain HTTP as one credential. Tests of the server use this rather than our client, to pin the wire."""

import json
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from starlette.routing import compile_path

from requal.contract.errors import Refused, error_for
from requal.contract.problems import Problem


class Json(dict):
    """An object whose members read as attributes."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Actor:
    def __init__(self, http, token, name=None, workspace=None):
        self.http, self.token, self.name, self.workspace = http, token, name, workspace

    def on(self, server):
        """The same credential, against another replica."""
        return Actor(server.http, self.token, self.name, self.workspace)

    def within(self, workspace):
        return Actor(self.http, self.token, self.name, workspace)

    def holding(self, assignment):
        """The assignment's attempt token."""
        return Actor(self.http, assignment.token, self.name)

    async def send(self, method, path, *, headers=None, **options):
        """The raw response, whatever its status."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if self.workspace:
            sent["Requal-Workspace"] = self.workspace
        response = await self.http.request(method, path, headers=sent | (headers or {}), **options)
        _check_documented(method, response)
        return response

    async def call(self, method, path, **options):
        """The answer's body. A problem is raised."""
        response = await self.send(method, path, **options)
        if response.is_error:
            raise error_for(Problem.model_validate_json(response.content))
        return json.loads(response.content, object_hook=Json)

    async def get(self, path, /, **query):
        return await self.call("GET", path, params=query)

    async def list(self, path, /, **query):
        return (await self.get(path, **query))["items"]

    async def post(self, path, /, **body):
        return await self.call("POST", path, json=body)

    async def put(self, path, /, **body):
        return await self.call("PUT", path, json=body)

    async def delete(self, path):
        return await self.call("DELETE", path)

    async def create(self, id, /, **spec):
        return await self.post("/v1/tasks", **{"id": id, "title": id, **spec})

    async def status(self, task):
        return await self.get(f"/v1/tasks/{task}/status")

    async def blockers(self, task):
        return [blocker.code for blocker in (await self.status(task)).blockers]

    async def event_kinds(self, task):
        return [event.kind for event in await self.list(f"/v1/tasks/{task}/events", limit=500)]

    async def claim(self, task, **body):
        return await self.post(f"/v1/tasks/{task}/claim", **body)

    async def pull(self, **body):
        return (await self.post("/v1/claims", **body)).assignments

    async def act(self, assignment, verb, /, **body):
        """Post to one of an attempt's routes."""
        return await self.post(f"/v1/attempts/{assignment.attempt.id}/{verb}", **body)

    async def report(self, assignment, outcome="succeeded", **body):
        return await self.act(assignment, "report", outcome=outcome, **body)

    async def run(self, task, outcome="succeeded", **body):
        """Claim a task and report on it."""
        return await self.report(await self.claim(task), outcome, **body)

    async def wind_down(self, task):
        """Say that the latest attempt's work has ended, if the next one waits for that."""
        status = await self.status(task)
        if "attempt_ending" in [blocker.code for blocker in status.blockers]:
            await self.post(f"/v1/attempts/{status.liveness.attempt_id}/stopped")

    async def review(self, report, decision="accept", **body):
        path = f"/v1/tasks/{report.task_id}/reviews"
        return await self.post(path, report_id=report.id, decision=decision, **body)

    async def recover(self, *tasks, **body):
        """As an admin, under a grant made to fit."""
        plan = await self.post("/v1/recoveries", tasks=list(tasks), reason="A test.", **body)
        assert plan.applied, plan.skipped
        return plan


@contextmanager
def refused(code):
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def _check_documented(method, response):
    """Every problem that any test meets must be one that the spec lists for its route."""
    if response.headers.get("content-type") != "application/problem+json":
        return
    code, path = response.json()["code"], response.request.url.path
    matching = [
        methods[method.lower()]
        for pattern, methods in _routes()
        if pattern.match(path) and method.lower() in methods
    ]
    if matching and code != "internal_error":
        documented = matching[0]["responses"].get(str(response.status_code), {}).get("description", "")
        assert f"`{code}`" in documented, f"{method} {path} answered {code}, which its spec does not list"


@cache
def _routes():
    """From the published spec, which a test keeps equal to the app's. Making that one takes seconds."""
    spec = json.loads((Path(__file__).parents[2] / "openapi/openapi.json").read_bytes())
    return [(compile_path(path)[0], methods) for path, methods in spec["paths"].items()]

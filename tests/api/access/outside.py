"""The routes that the spec leaves out, and a good request to each: for the matrix, and for the fuzzer."""

import inspect
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

from starlette.responses import JSONResponse

from requal.console import cookies, forms
from requal.console.site import create_site
from requal.contract import tokens
from requal.outbound import oidc
from tests.api.access.cases_core import a_pending_grant, a_report, an_attempt, an_incident, an_operation
from tests.api.access.world import ANY_TOKEN, ANYBODY, COORDINATORS, READERS, World
from tests.harness.server import listening
from tests.services.gateway.support import Target

ATTEMPTS = {"own attempt", "other attempt"}
LIST_TOOLS = '{"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {}}'
_BEGUN = "a-sign-on"
_JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@dataclass
class Example:
    allowed: set
    path: str
    method: str = "GET"
    headers: dict = field(default_factory=dict)
    body: str = ""
    form: dict | None = None
    served: int = 200

    def request(self, token):
        """With the token wherever any of these routes looks for one."""
        headers, body = dict(self.headers), self.body
        if token:
            cookie = f"{cookies.TOKEN}={token}; {cookies.SIGN_ON}={_BEGUN}"
            headers |= {"Authorization": f"Bearer {token}", "Cookie": cookie}
        if self.form is not None:
            body = urlencode({"token": token or "", "ticket": forms.new_ticket(token or ""), **self.form})
        return self.method, self.path, headers, body


def routes_of(server):
    """Of the replica as it runs. The console has a router of its own, behind the last of them."""
    in_spec = server.replica.app.openapi()["paths"]
    console = inspect.getclosurevars(create_site(server.replica.services)).nonlocals["router"]
    return {route.path_format for route in (*server.replica.app.routes, *console.routes)} - in_spec.keys()


async def _provider(scope, receive, send):
    """It describes itself, and answers that to anything else too, so it signs nobody on."""
    base = "http://{}:{}".format(*scope["server"])
    about = {"issuer": base, "authorization_endpoint": f"{base}/in", "token_endpoint": f"{base}/token"}
    await JSONResponse(about)(scope, receive, send)


@asynccontextmanager
async def examples_of(server):
    """Yields a world on a replica with single sign-on, and the examples of each route."""
    async with listening(_provider) as issuer, Target().listening() as target:
        access = [{"group": "staff", "roles": ["observer"]}]
        replica = await server.another(oidc_issuer=issuer, oidc_client_id="requal", oidc_access=access)
        world = await World.create(replica)
        pages = await _pages(world)
        yield world, {**await _for_programs(world, target), **_for_browsers(), **pages}


async def _for_programs(world, target):
    admin = world.admin
    await admin.post("/v1/policies", decision="allow", target="api")
    await admin.put("/v1/targets/api", connection={"kind": "http", "url": target.url})
    await admin.put("/v1/secrets/TOKEN", value=world.cast["observer"].token)
    ourselves = {"url": f"{world.server.url}/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    await admin.put("/v1/targets/tools", connection={"kind": "mcp", **ourselves})
    schedule = await admin.put(
        "/v1/schedules/cron", kind="expect", cron="@hourly", delivery={"mode": "not_required"}
    )
    ping = schedule.ping_url.removeprefix(world.server.url)
    return {
        "/gateway/{address}": [
            Example(ATTEMPTS, "/gateway/api/refunds?limit=1"),
            Example(ATTEMPTS, "/gateway/api/refunds", "POST", _JSON, '{"amount": 1}', served=201),
            Example(ATTEMPTS, "/gateway/tools", "POST", _JSON, LIST_TOOLS),
        ],
        "/mcp": [Example(ANY_TOKEN, "/mcp", "POST", _JSON, LIST_TOOLS)],
        "/ping/{address}": [
            Example(ANYBODY, f"{ping}/start", "POST", body="Starting."),
            Example(set(), f"/ping/{'0' * 36}"),
        ],
        "/openapi.json": [Example(ANYBODY, "/openapi.json", "HEAD")],
    }


def _for_browsers():
    login = f"/console/login?key={tokens.hash_token(tokens.new_token())}"
    callback = f"/console/sign-on/callback?code=a&state={oidc._derive(_BEGUN, 'state')}"
    return {
        "/": [Example(ANYBODY, "/", served=302)],
        "/docs": [Example(ANYBODY, "/docs", "HEAD")],
        "/console/static/{name}": [Example(ANYBODY, "/console/static/icon.svg")],
        "/console/sign-in": [
            Example(
                READERS,
                "/console/sign-in?next=/console/tasks",
                "POST",
                form={"workspace": "default"},
                served=303,
            )
        ],
        "/console/sign-out": [Example(ANYBODY, "/console/sign-out", "POST", form={}, served=303)],
        "/console/sign-on": [Example(ANYBODY, "/console/sign-on?next=/console/tasks", served=303)],
        "/console/sign-on/callback": [Example(set(), callback, served=303)],
        "/console/login": [Example(READERS, login)],
        "/console/{page}": [Example(READERS, "/console/nowhere", served=404)],
    }


async def _pages(world):
    """Each that takes no id is for readers, unless it is listed here."""
    ids = {}
    for prepare in (an_incident, a_report, a_pending_grant, an_operation(), an_attempt):
        ids |= (await prepare(world))[0]
    by_noun = {f"{name.removesuffix('_id')}s": id_ for name, id_ in ids.items()}
    by_noun |= {"logs": ids["attempt_id"], "targets": "api"}
    pages = {}
    for route in sorted(routes_of(world.server) - _for_browsers().keys()):
        noun = route.removeprefix("/console/").partition("/")[0]
        if route.startswith("/console") and ("{" not in route or noun in by_noun):
            pages[route] = [Example(READERS, f"{route.format(id=by_noun.get(noun))}?workspace=default")]
    recover = f"/console/recover?incident_id={ids['incident_id']}"
    return pages | {
        "/console/recover": [Example(COORDINATORS, recover)],
        "/console/grants/new": [Example(COORDINATORS, "/console/grants/new")],
    }

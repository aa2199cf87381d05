import subprocess
from pathlib import Path

import httpx
import pytest

from tests.console.support import Browser
from tests.harness.invariants import check_invariants
from tests.harness.server import serving
from tests_heavy.environments import npm_environment

ACCESS = [
    {"group": "platform", "roles": ["admin"]},
    {"group": "/Finance Team", "name": "finance", "roles": ["approver"], "permission": "read-only"},
    {"group": "dev", "roles": ["coordinator", "approver"]},
    {"group": "acme-dev", "roles": ["coordinator"], "workspace": "acme"},
]


@pytest.fixture(scope="session")
def issuer():
    folder = npm_environment("oidc-provider", ["oidc-provider@9.16.1"])
    command = ["node", Path(__file__).with_name("provider.mjs")]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as provider:
        yield next(line for line in provider.stdout if line.startswith("issuer ")).split()[1]
        provider.kill()


@pytest.fixture
def settings(issuer):
    return {
        "oidc_issuer": issuer,
        "oidc_client_id": "requal",
        "oidc_client_secret": "the-client-secret",
        "oidc_access": ACCESS,
    }


@pytest.fixture
async def server(dsn, settings):
    async with serving(dsn, **settings) as server:
        yield server
        await check_invariants(server)


@pytest.fixture
async def plan(issuer):
    """Tells the provider who somebody is, and what it is to get wrong."""
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:

        async def plan(login, groups, profile=None, **faults):
            person = {"email": f"{login}@example.com", "groups": groups, **(profile or {})}
            await http.put(f"{issuer}/plan", json={"people": {login: person}, **faults})

        yield plan


@pytest.fixture
async def browser(server):
    browser = Browser(server.url)
    async with browser.http:
        yield browser


@pytest.fixture
def sign_on(browser, plan):
    async def sign_on(login, groups, profile=None, *, at="", **faults):
        await plan(login, groups, profile, **faults)
        browser.http.cookies.clear()
        asked = await browser.open(f"{at}/console/sign-on")
        return await browser.post(asked.response.url, {"login": login}) if asked.status == 200 else asked

    return sign_on

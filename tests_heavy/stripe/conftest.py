import asyncio
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.harness.server import SECRET_KEY
from tests.server.support import Server
from tests.services.gateway.support import Target, response
from tests_heavy.environments import environment, npm_environment

KEY = "sk_test_only_requal_holds_this"
MOCK = """const server = require("stripe-stateful-mock").createExpressApp()
    .listen(0, "127.0.0.1", () => console.log(server.address().port))"""


@pytest.fixture(scope="session")
def python():
    return environment("stripe", ["stripe==17.2.0"]) / "bin/python"


@pytest.fixture(scope="session")
def mock_url():
    folder = npm_environment("stripe-mock", ["stripe-stateful-mock@0.0.16"])
    with subprocess.Popen(["node", "-e", MOCK], cwd=folder, stdout=subprocess.PIPE, text=True) as mock:
        yield f"http://127.0.0.1:{mock.stdout.readline().strip()}"
        mock.kill()


class Stripe(Target):
    """The mock, behind a network whose `script` can hold or lose a reply."""

    def __init__(self, http, charge):
        super().__init__()
        self._http, self.charge = http, charge

    async def refunds(self):
        charge = (await self._http.get(f"/v1/charges/{self.charge}", auth=(KEY, ""))).json()
        return {refund["id"]: refund["amount"] for refund in charge["refunds"]["data"]}

    async def _answer(self, seen, writer):
        real = await self._http.request(seen.method, seen.address, headers=seen.headers, content=seen.body)
        answer = response(real.status_code, real.content, "Content-Type: application/json")
        if self.script:
            await self.script.pop(0)(writer, answer)
        else:
            writer.write(answer)


@pytest.fixture
async def stripe(admin, mock_url):
    await admin.put("/v1/secrets/STRIPE_KEY", value=KEY)
    async with httpx.AsyncClient(base_url=mock_url, trust_env=False) as http:
        paid = {"amount": 9_000_000, "currency": "usd", "source": "tok_visa"}
        charge = (await http.post("/v1/charges", data=paid, auth=(KEY, ""))).json()["id"]
        async with Stripe(http, charge).listening() as stripe:
            stripe.connection = {
                "kind": "http",
                "url": stripe.url,
                "headers": {"Authorization": "Bearer ${STRIPE_KEY}"},
            }
            yield stripe


@pytest.fixture
async def replica(server, tmp_path):
    """A second one, as a process that can be killed."""
    variables = {
        "REQUAL_DATABASE_URL": server.dsn,
        "REQUAL_SECRET_KEY": SECRET_KEY,
        "REQUAL_WATCHDOG": "false",
    }
    with Server(tmp_path / "data", **variables) as replica:
        await asyncio.to_thread(replica.ready)
        yield replica


@pytest.fixture
def start_agent(python, stripe):
    async def start_agent(replica, assignment, *amounts):
        arguments = f"{replica.url}/gateway/payments", assignment.token, stripe.charge, *map(str, amounts)
        program = Path(__file__).with_name("agent.py")
        return await asyncio.create_subprocess_exec(
            python, "-I", program, *arguments, env={}, stdout=subprocess.PIPE
        )

    return start_agent

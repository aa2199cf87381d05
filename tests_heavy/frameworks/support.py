"""What the tests of the Python frameworks share."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.conftest import check_invariants
from tests.harness.actors import Json
from tests.harness.server import eventually, listening, serving
from tests_heavy.environments import environment
from tests_heavy.frameworks.model import Model

ROOT = Path(__file__).parents[2]
KILLED = {"exit": -signal.SIGKILL}
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def installed(extra, pins, **options):
    """The Python of an environment with this checkout and one of its extras, resolved as for a user."""
    # The dependencies are named only so that a change to them builds the environment again.
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return environment(extra, [f"--editable={ROOT}[{extra}]", *pins, *dependencies], **options) / "bin/python"


@contextmanager
def closed_port():
    """A loopback URL that is ours, and refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@contextmanager
def program(command, home, variables=None, **options):
    """With no credential of the tester's, and a dead proxy for every host but loopback."""
    with closed_port() as nowhere:
        isolated = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **OFFLINE}
        isolated["SSL_CERT_DIR"] = str(home)  # or each HTTP client would load every authority's certificate
        isolated |= {"HTTP_PROXY": nowhere, "HTTPS_PROXY": nowhere, "NO_PROXY": "127.0.0.1"}
        with subprocess.Popen(
            command, cwd=home, env=isolated | (variables or {}), start_new_session=True, text=True, **options
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def forking(python, agent, home):
    command = [python, "-m", "tests_heavy.frameworks.forks", agent]
    with program(command, home, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"  # or a test's lease would run out during the imports
        yield process


class Scene:
    """One task, an agent that works on it, and the people around them."""

    def __init__(self, server, worker, model, folder, forks):
        self.server, self.admin, self.worker = server, server.admin, worker
        self.model, self.folder, self._forks = model, folder, forks
        self.assignment = None

    @property
    def effects(self):
        path = self.folder / "effects"
        return path.read_text().splitlines() if path.exists() else []

    @property
    def variables(self):
        return {"REQUAL_URL": self.server.url, "REQUAL_TOKEN": self.assignment.token}

    async def claim(self):
        self.assignment = await self.worker.claim("dev")

    async def run(self, variables=None, **options):
        """Run the agent in a process of its own, in the latest attempt, and say how that ended."""
        order = {"folder": str(self.folder), "variables": self.variables | (variables or {})}
        order["options"] = {"model_url": self.model.url, **options}
        print(json.dumps(order), file=self._forks.stdin, flush=True)
        if code := int(await asyncio.to_thread(self._forks.stdout.readline)):
            return Json(exit=code)
        return json.loads((self.folder / "ending.json").read_text(), object_hook=Json)

    def kill_after_the_effect(self):
        (self.folder / "kill").touch()

    async def allow(self):
        await self.admin.post("/v1/policies", decision="allow")

    async def connect(self, target):
        """An MCP server, whose tool `deploy` has its effect in the same file."""
        command = [
            sys.executable,
            str(ROOT / "tests_heavy/coding/ops_server.py"),
            str(self.folder / "effects"),
        ]
        await self.admin.put(f"/v1/targets/{target}", connection={"kind": "mcp", "command": command})

    async def usages(self):
        """The tokens of each attempt, in and out, oldest first."""
        usages = [attempt.usage for attempt in await self.admin.list("/v1/tasks/dev/attempts")]
        return [usage and (usage.input_tokens, usage.output_tokens) for usage in reversed(usages)]

    async def log(self):
        attempt = (await self.admin.list("/v1/tasks/dev/attempts"))[0]
        return "\n".join(line.text for line in await self.admin.list(f"/v1/attempts/{attempt.id}/logs"))

    async def operations(self):
        return (await self.admin.list("/v1/operations"))[::-1]

    async def states(self):
        return [operation.state for operation in await self.operations()]

    async def decide(self, verb):
        """Approve or deny the next operation that asks."""
        [asking] = await eventually(lambda: self.admin.list("/v1/operations", state="awaiting_approval"))
        body = {"digest": asking.digest} if verb == "approve" else {"reason": "Not on a Friday."}
        return await self.admin.post(f"/v1/operations/{asking.id}/{verb}", **body)

    async def resolve(self, outcome, **body):
        [unknown] = await self.admin.list("/v1/operations", state="unknown")
        await self.admin.post(f"/v1/operations/{unknown.id}/resolve", outcome=outcome, reason="Seen.", **body)

    async def redispatch(self):
        await self.admin.recover("dev")
        await self.claim()


@pytest.fixture
async def server(dsn):
    async with serving(dsn, target_commands=True) as server:
        yield server
        await check_invariants(server)


@pytest.fixture
async def model():
    model = Model()
    async with listening(model) as model.url:
        yield model


@pytest.fixture
async def scene(server, pm, worker, model, tmp_path, forks):
    await pm.create("dev")
    scene = Scene(server, worker, model, tmp_path, forks)
    await scene.claim()
    return scene

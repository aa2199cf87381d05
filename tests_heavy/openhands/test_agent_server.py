"""The gate and the probe, on a real agent server."""

import asyncio
import socket
import time
import uuid
from contextlib import ExitStack, suppress

import httpx
import pytest

from requal import Client, LeaseLost, TaskStopping, Yielded
from requal.adapters.openhands_probe import ConversationLost, watch
from tests.harness.server import eventually
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import DEPLOY
from tests_heavy.frameworks.support import KILLED, closed_port, program

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)

API_KEY = "session-key"
LOOK = ("look", {})
SETTINGS = {
    "OH_SESSION_API_KEYS_0": API_KEY,
    # The server fails on any key whose hash has a + or a / in base64.
    "OH_SECRET_KEY": "test-secret-3",
    "OH_ENABLE_VSCODE": "false",
    "OH_ENABLE_BROWSER": "false",
    "OH_PRELOAD_TOOLS": "false",
}


class AgentServer:
    def __init__(self, python, home, resources):
        self._python, self._home, self._resources = python, home, resources
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        http = httpx.Client(
            base_url=self.url, headers={"X-Session-API-Key": API_KEY}, trust_env=False, timeout=60
        )
        self.http = resources.enter_context(http)
        self.process = None

    def start(self):
        command = [self._python, "-m", "openhands.agent_server", "--host=127.0.0.1", f"--port={self._port}"]
        command.append("--import-modules=requal.adapters.openhands,tests_heavy.openhands.tools")
        self.process = self._resources.enter_context(program(command, self._home, SETTINGS))
        while self.process.poll() is None:
            with suppress(httpx.ConnectError):
                if self.http.get("/ready").is_success:
                    return
            time.sleep(0.25)
        pytest.fail("The agent server did not start.")

    def status(self, conversation):
        return self.http.get(f"/api/conversations/{conversation}").json()["execution_status"]


@pytest.fixture(scope="module")
def agents(openhands_python, tmp_path_factory):
    with ExitStack() as resources:
        agents = AgentServer(openhands_python, tmp_path_factory.mktemp("agent-server"), resources)
        agents.start()
        yield agents


async def start(scene, agents, **options):
    ending = await scene.run(remote={"url": agents.url, "api_key": API_KEY}, **options)
    assert "returned" in ending, ending
    return ending.returned


def probe(scene, url, conversation, api_key=API_KEY):
    def blocking():
        with Client(scene.server.url, scene.assignment.token, agent=True) as client:
            attempt = client.attempts.current()
            return watch(attempt, url, conversation, api_key=api_key, interval_seconds=0.1, timeout=1)

    return asyncio.create_task(asyncio.to_thread(blocking))


async def liveness(scene):
    return (await scene.admin.status("dev")).liveness


async def beats(scene, count=2):
    for _ in range(count):
        before = (await liveness(scene)).heartbeat_at

        async def beaten(before=before):
            return (await liveness(scene)).heartbeat_at > before

        await eventually(beaten)


async def pass_stall_time(scene):
    """More than the task's 900 s, in steps that a lease outlives if the probe still beats."""
    await beats(scene)
    for _ in range(2):
        await scene.server.advance(500)
        await beats(scene, 1)


@pytest.fixture
async def patient(scene):
    await scene.worker.act(scene.assignment, "yield")
    headers = {"If-Match": "1"}
    await scene.admin.call("PATCH", "/v1/tasks/dev", json={"lease_seconds": 600}, headers=headers)
    await scene.claim()
    return scene


async def test_the_probe_reads_progressing_and_stalled_while_the_model_hangs(patient, agents):
    scene, first, second = patient, asyncio.Event(), asyncio.Event()
    scene.model.script = [LOOK, first, LOOK, second]
    conversation = await start(scene, agents)
    watching = probe(scene, agents.url, conversation)
    await eventually(lambda: scene.model.told)
    await beats(scene)
    assert (await liveness(scene)).verdict == "progressing"

    await pass_stall_time(scene)
    stalled = await liveness(scene)
    assert (stalled.verdict, agents.http.get("/health").status_code) == ("stalled", 200)

    first.set()
    await eventually(lambda: len(scene.model.told) == 2)
    await beats(scene)
    moved = await liveness(scene)
    assert moved.verdict == "progressing" and moved.progress != stalled.progress
    second.set()
    assert await watching == "finished"
    assert (await scene.admin.get(f"/v1/attempts/{moved.attempt_id}")).session_id == conversation
    assert await scene.usages() == [None, (400, 28)]  # three turns, and the title that the server asks for
    assert await scene.log() == "call look: {}\nresult look: All is well.\n" * 2 + "model: That is all."


async def test_the_probe_reads_stalled_when_events_hang_and_health_still_answers(patient, agents):
    scene, wedge = patient, asyncio.Event()
    scene.model.script = [wedge, ("look", {"wedge": True})]
    conversation = await start(scene, agents)
    watching = probe(scene, agents.url, conversation)
    await beats(scene)
    assert (await liveness(scene)).progress is not None

    def events_hang():
        try:
            agents.http.get(f"/api/conversations/{conversation}/events/search", timeout=2)
        except httpx.ReadTimeout:
            return True

    wedge.set()
    try:
        await eventually(lambda: asyncio.to_thread(events_hang))
        await pass_stall_time(scene)
        assert ((await liveness(scene)).verdict, agents.http.get("/health").status_code) == ("stalled", 200)
    finally:
        (scene.folder / "go-on").touch()
    assert await watching == "finished"


@pytest.mark.parametrize("ending", [TaskStopping, LeaseLost])
async def test_a_stop_or_a_lost_lease_halts_the_conversation(scene, agents, ending):
    scene.model.script = [answer := asyncio.Event()]
    conversation = await start(scene, agents)
    watching = probe(scene, agents.url, conversation)
    await beats(scene)
    await (scene.admin.post("/v1/tasks/dev/stop") if ending is TaskStopping else scene.server.lapse())
    with pytest.raises(ending):
        await watching
    assert agents.status(conversation) == "paused"
    answer.set()


async def test_a_wrong_key_or_id_is_named_at_once(scene, agents):
    with pytest.raises(ConversationLost, match="API key"):
        await probe(scene, agents.url, uuid.uuid4(), api_key="wrong")
    with pytest.raises(ConversationLost, match="404"):
        await probe(scene, agents.url, uuid.uuid4())


async def test_a_server_that_is_gone_earns_no_heartbeat_and_confirms_no_stop(scene, pm):
    await pm.create("brief", lease_seconds=5)
    scene.assignment = await scene.worker.claim("brief")
    await pm.post("/v1/tasks/brief/stop")
    with closed_port() as url, pytest.raises(ConversationLost, match="no connection"):
        await probe(scene, url, uuid.uuid4())
    status = await pm.status("brief")
    assert (status.state, status.liveness.verdict) == ("stopping", "lost")
    assert "not seen to halt" in status.stop.failure


async def test_an_undecided_call_pauses_the_conversation_and_the_next_attempt_makes_it(scene, agents):
    scene.model.script = [DEPLOY, DEPLOY]
    conversation = await start(scene, agents, gate={"wait_seconds": 0})
    await eventually(lambda: agents.status(conversation) == "paused")
    assert (scene.effects, scene.model.told) == ([], [])
    await scene.decide("approve")
    await scene.claim()
    await start(scene, agents, gate={"wait_seconds": 0})
    assert await probe(scene, agents.url, conversation) == "finished"
    assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])


async def test_a_conversation_that_gives_up_on_a_gateway_call_hands_the_task_back(scene, agents, monkeypatch):
    await scene.connect("ops")
    scene.model.script = [DEPLOY]
    conversation = await start(scene, agents, gateway="ops", gate={"wait_seconds": 0})
    with closed_port() as nowhere, pytest.raises(Yielded):
        monkeypatch.setenv("http_proxy", nowhere)  # which a server on loopback is reached without
        await probe(scene, agents.url, conversation)
    assert (await scene.admin.blockers("dev"), scene.effects) == (["awaiting_approval"], [])


async def test_a_server_killed_just_after_the_effect_does_not_repeat_it(scene, agents):
    await scene.allow()
    scene.model.script = [go := asyncio.Event(), DEPLOY, DEPLOY]
    scene.kill_after_the_effect()
    conversation = await start(scene, agents)
    go.set()
    assert await eventually(agents.process.poll) == KILLED["exit"]
    await scene.server.lapse()
    await scene.resolve("succeeded")

    await asyncio.to_thread(agents.start)
    await scene.redispatch()
    await start(scene, agents)
    assert await probe(scene, agents.url, conversation) == "finished"
    assert "did not complete" in scene.model.told[0]  # OpenHands' own word, which invites the repeat
    assert "already ran" in scene.model.told[1]
    assert scene.effects == ["412"]

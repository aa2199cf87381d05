"""Today's client, worker and CLI, against a server that answers with values and fields that they lack."""

import asyncio
import json
import sys
from typing import Literal, get_args, get_origin

import pytest
from pydantic import ValidationError

from requal import AsyncClient, Conflict, OperationUnknown, Worker
from requal.adapters.coding.launcher import Launcher
from requal.contract import states
from requal.contract.incidents import Incident
from requal.contract.targets import LookupAnswer
from requal.contract.tasks import TaskSpec
from requal.worker import run_command
from tests.cli.support import as_json, printed
from tests.client.support import DEPLOY, Proxy, reply

NEW = "brand_new"
VOCABULARIES = [each for each in vars(states).values() if get_origin(each) is Literal]
KNOWN = {"continue", "ok", "refused", "time", *(value for each in VOCABULARIES for value in get_args(each))}
# Where the stored records happen to use a word of a vocabulary as a name.
NAMES = ("id", "name", "task_id", "by", "principal", "claimant")


def newer(value):
    if isinstance(value, list):
        return [newer(each) for each in value]
    if isinstance(value, dict):
        changed = {name: each if name in NAMES else newer(each) for name, each in value.items()}
        return changed | {"gained": [1]} if value.keys() & {"id", "code", "verdict"} else changed
    return NEW if isinstance(value, str) and value in KNOWN else value


class NewerServer(Proxy):
    """Changes every value that comes from a vocabulary, and adds a field to every record."""

    async def _serve(self, request):
        head, _, body = (await super()._serve(request)).partition(b"\r\n\r\n")
        self.last_answer = newer(json.loads(body))
        return reply(int(head.split()[1]), self.last_answer)


@pytest.fixture
async def later(server, monkeypatch):
    async with NewerServer(server.url).running() as later:
        monkeypatch.setenv("REQUAL_URL", later.url)
        monkeypatch.delenv("REQUAL_WORKSPACE", raising=False)
        yield later


async def test_the_client_keeps_unknown_values_and_fields_at_any_depth(later, admin):
    async with AsyncClient(token=admin.token) as client:
        status = await client.tasks.status("qa")
        assert (status.state, status.liveness.verdict, status.liveness.gained) == (NEW, NEW, [1])
        assert status.model_dump(mode="json") == json.loads(status.model_dump_json()) == later.last_answer

        with pytest.raises(Conflict) as refused:
            await client.attempts.claim_task("running")
        problem = refused.value.problem
        assert (problem.code, problem.gained, problem.blockers[0].gained) == ("not_dispatchable", [1], [1])


async def test_the_cli_prints_them_in_its_tables_and_its_json(later, admin):
    lists = ("tasks", "incidents", "operations", "grants", "deliveries", "questions", "schedules", "channels")
    lines = ["summary", "inbox", "health", "whoami", "workers", "policy list", "principals list"]
    for noun in lists:
        assert NEW in await printed(f"{noun} list", token=admin.token), noun
        assert await as_json(f"{noun} list", token=admin.token) == later.last_answer
    for task in await admin.list("/v1/tasks"):
        assert NEW in await printed(f"status {task.id}", token=admin.token)
    for noun in set(lists) - {"channels"}:
        first = (await admin.list(f"/v1/{noun}"))[0]
        lines.append(f"{noun} show {first.get('id') or first.name}")
    for line in lines:
        assert await printed(line, token=admin.token)
        assert NEW in json.dumps(await as_json(line, token=admin.token)), line


async def work(handler, admin, expected, **spec):
    await admin.create("next", queue="later", **spec)
    await asyncio.to_thread(Worker(handler, "later", token=expected["secrets"]["worker"], max_tasks=1).run)
    return await admin.get(f"/v1/reports/{(await admin.get('/v1/tasks/next')).report_id}")


async def test_a_worker_does_its_task_and_hands_them_to_its_command(later, admin, expected):
    program = "import json, sys; task = json.load(sys.stdin)['task']; print(task['state'], task['gained'])"

    def handler(job):
        stdin = job.assignment.model_dump_json()
        return run_command(job, [sys.executable, "-c", program], stdin=stdin, echo=False).result()

    report = await work(handler, admin, expected)
    assert (report.outcome, report.summary.strip()) == ("succeeded", f"{NEW} [1]")


async def test_a_coding_agent_is_not_started_under_a_permission_that_is_unknown(later, admin, expected):
    report = await work(Launcher(runtime=None).run, admin, expected)
    assert (report.outcome, report.error.kind) == ("failed", "refusal")
    assert NEW in report.error.message


async def test_an_effect_in_an_unknown_state_is_never_taken_for_not_applied(server, admin, expected):
    await admin.put("/v1/targets/later")
    await admin.post("/v1/policies", target="later", decision="allow")
    await admin.create("next")

    class Late(NewerServer):
        async def _serve(self, request):
            return await (NewerServer if request.path.endswith("/result") else Proxy)._serve(self, request)

    async with (
        Late(server.url).running() as late,
        AsyncClient(late.url, expected["secrets"]["worker"]) as client,
    ):
        attempt = await client.attempts.claim_task("next")
        with pytest.raises(OperationUnknown):
            await attempt.effect(lambda permit: "sent", **DEPLOY | {"target": "later"})


def test_what_the_server_acts_on_takes_only_known_values():
    with pytest.raises(ValidationError):
        TaskSpec(title="A task", review=NEW)
    with pytest.raises(ValidationError):
        LookupAnswer.model_validate({"finding": NEW})


def test_an_answer_that_is_made_from_a_row_takes_only_its_own_fields(expected):
    incident = expected["answers"]["default"]["/v1/incidents?limit=500"]["items"][0]
    row = dict.fromkeys(Incident.model_fields) | incident | {"token_hash": "hidden"}
    for answer in (Incident.model_validate(row), Incident(**row)):
        assert "hidden" not in f"{answer.model_dump_json()} {answer!r}"

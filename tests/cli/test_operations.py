import asyncio
import json

import pytest

from requal.cli.commands import operations
from tests.cli.support import as_json, error_of, offered, printed, requal, row

HIDDEN = "\u202e\u200b\u2066\x1b\x9b\x7f\u00a0\ufe0f\u3164\U000e0041\u2028"
ARGUMENTS = {"command": f"ls {HIDDEN}[red]é\\u202e", f"k{HIDDEN}": ["x" * 5000, "a\nb"]}


@pytest.fixture
async def operation(worker, attempt):
    return await worker.operations.propose(
        attempt.id, key="k", target="pr\u200bod", action="run", arguments=ARGUMENTS
    )


async def test_an_approval_shows_exactly_what_it_approves(admin, operation):
    text = await printed(offered(await printed("inbox"), "operations approve"), input="y\n")
    shown, _ = json.JSONDecoder().raw_decode(text.partition("Arguments\n")[2].lstrip())
    assert shown == ARGUMENTS
    assert not set(HIDDEN) & set(text)
    assert row(text, "Target") == ["Target", '"pr\\u200bod"'] and "U+202E" in text
    assert row(text, "Digest")[1] == operation.digest
    assert (await admin.operations.get(operation.id)).state == "approved"


async def test_nothing_is_approved_without_a_yes_or_under_another_digest(admin, operation):
    for answer in "n\n", "\n", "":
        assert (
            "Nothing was approved"
            in (await requal("operations approve", operation.id, input=answer, exits=1)).stderr
        )
    wrong = await requal("operations approve --yes --digest sha256:00", operation.id, exits=5)
    assert "digest_mismatch" in wrong.stderr
    assert (await admin.operations.get(operation.id)).state == "awaiting_approval"
    command = offered(await printed("operations show", operation.id), "operations approve")
    assert (await as_json(command))["state"] == "approved"


async def test_an_approval_binds_to_the_target_as_it_was_shown(server, admin, worker, attempt, monkeypatch):
    async def connect(port):
        await server.advance(1)
        await admin.targets.set("bank", connection={"kind": "http", "url": f"http://127.0.0.1:{port}"})

    def connect_while_asked(*_):
        asyncio.run_coroutine_threadsafe(connect(7), loop).result()

    loop = asyncio.get_running_loop()
    operation = await worker.operations.propose(attempt.id, key="k", target="bank", action="POST /pay")
    monkeypatch.setattr(operations, "_confirm", connect_while_asked)
    assert "its target was set again" in (await requal("operations approve", operation.id, exits=5)).stderr

    command = offered(await printed("operations show", operation.id), "operations approve")
    await connect(9)
    assert "its target was set again" in (await requal(command, exits=5)).stderr
    command = offered(await printed("operations show", operation.id), "operations approve")
    assert (await as_json(command))["state"] == "approved"


async def test_a_denial_is_listed(operation):
    assert offered(await printed("status dev"), "operations") == f"operations approve {operation.id}"
    await requal("operations deny --reason Never", operation.id)
    assert row(await printed("operations --task dev"), operation.id)[1] == "denied"
    await requal("operations approve", operation.id, exits=5)


async def test_status_leads_from_an_unknown_operation_to_its_resolution(admin, attempt):
    await requal("policy set allow --target 'prod*'")
    permit = await attempt.permit(key="k", target="prod", action="deploy")
    await attempt.record(permit.operation_id, permit.send, "unknown", error="Timed out")
    await attempt.lookup(permit.operation_id, permit.send, "not_found")
    text = await printed(offered(await printed("status dev"), "operations show"))
    assert permit.idempotency_key in text and "not_found" in text
    await requal(offered(text, "operations resolve"), "--result", '{"release": 88}')
    assert await attempt.effect(pytest.fail, key="k", target="prod", action="deploy") == {"release": 88}


async def test_a_question_is_shown_and_answered(admin, worker, attempt):
    question = await worker.questions.ask(attempt.id, "Which region?\nTask  forged", options=["eu", "us"])
    command = offered(await printed("status dev"), "questions answer")
    await requal(command, input="", exits=1)
    await error_of(command, "mars", exits=2)
    assert "  | Task  forged" in await printed(command, input="eu\n")
    assert row(await printed("questions"), question.id)[1] == "answered"
    assert row(await printed("questions show", question.id), "Answer") == ["Answer", "eu"]
    assert await printed("inbox") == "Nothing awaits you.\n"

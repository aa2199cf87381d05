import asyncio

from tests.harness.actors import refused
from tests.services.operations.support import Agent

REGION = {"text": "Which region goes first?", "options": ["eu", "us"]}


def answer(approver, question, text="eu"):
    return approver.post(f"/v1/questions/{question.id}/answer", answer=text)


async def test_a_question_is_answered_once_from_its_options_and_a_long_poll_hears_it(server, agent, approver):
    question = await agent.act("questions", **REGION)
    assert (await approver.status("dev")).liveness.waiting_on == [question.id]
    waiting = asyncio.create_task(agent.actor.get(f"/v1/questions/{question.id}", wait_seconds=50))
    await server.parked()
    with refused("invalid_request"):
        await answer(approver, question, "asia")
    await answer(approver, question)
    heard = await waiting
    assert (heard.answer, heard.answered_by) == ("eu", "approver")
    assert (await approver.status("dev")).liveness.verdict == "progressing"
    with refused("already_decided"):
        await answer(approver, question, "us")


async def test_an_overnight_wait_holds_no_worker_and_the_next_attempt_gets_the_answer(
    server, agent, approver, worker
):
    question = await agent.act("questions", **REGION)
    await agent.act("yield", until={"question": question.id})
    await server.advance(12 * 3_600)
    await server.sweep()
    status = await approver.status("dev")
    assert (status.liveness.verdict, status.attention) == ("waiting", False)
    assert await worker.pull() == await approver.list("/v1/incidents") == []

    await answer(approver, question)
    later = Agent(worker, *await worker.pull())
    assert later.assignment.release.authority.kind == "continuation"
    assert [earlier.answer for earlier in later.assignment.history.answers] == ["eu"]
    assert (await later.act("questions", **REGION)).answer == "eu"


async def test_a_key_names_one_question_which_its_asker_cannot_answer(start, admin, worker):
    own = await start("dev", by=admin)
    question = await own.act("questions", key="region", **REGION)
    with refused("key_reused"):
        await own.act("questions", key="region", text="Which goes last?")
    with refused("self_approval"):
        await answer(admin, question)
    with refused("role_required"):
        await answer(worker, question)


async def test_a_stop_expires_an_open_question(agent, pm, approver):
    question = await agent.act("questions", **REGION)
    await pm.post("/v1/tasks/dev/stop")
    assert (await pm.get(f"/v1/questions/{question.id}")).state == "expired"
    with refused("already_decided"):
        await answer(approver, question)
    with refused("task_stopping"):
        await agent.act("questions", **REGION)

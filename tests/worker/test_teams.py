import pytest

from tests.cli.support import requal
from tests.harness.server import eventually
from tests.services.tasks.support import states
from tests.worker.support import REQUAL


async def test_handlers_plan_rework_and_judge_with_no_person(server, admin, start):
    def plan(job):
        job.create_child("Build", id="dev", queue="dev")
        judge = {"prerequisites": ["dev"], "judges": "dev", "on_stale": "rerun", "review": "waived"}
        job.create_children([{"id": "qa", "title": "Test", "queue": "qa", **judge}])
        return [child.state for child in job.wait_for_children()], job.upstream["dev"]

    def build(job):
        return [review.comment for review in job.assignment.history.reviews]

    async def test(job):
        await job.review("accept" if job.upstream["dev"] else "reject", comment="Say more.")

    await admin.create("plan", review="waived", delegation={"queues": ["dev", "qa"]})
    start(plan)
    start(build, queues="dev")
    start(test, queues="qa", token=(await server.actor("tester", "worker")).token)

    async def report_id():
        return (await admin.get("/v1/tasks/plan")).report_id

    report = await admin.get(f"/v1/reports/{await eventually(report_id)}")
    assert report.output == [["done", "done"], ["Say more."]]
    assert await admin.list("/v1/incidents") == []


async def test_the_command_line_works_in_a_team_under_an_attempts_token(server, admin, worker):
    async def run(held, line, **options):
        return await requal(line, token=held.token, env={"REQUAL_URL": server.url}, **options)

    await admin.create("plan", delegation={})
    plan = await worker.claim("plan")
    await run(plan, "tasks create Build --id dev")
    await run(plan, "submit -", input="- {id: qa, title: Test, prerequisites: [dev], judges: dev}")
    assert (
        "delegates to the queues default" in (await run(plan, "tasks create X --queue ops", exits=4)).stderr
    )
    assert "qa" in (await run(plan, "tasks list --parent plan")).stdout
    await run(plan, "yield --until-children")
    assert await admin.blockers("plan") == ["awaiting_children"] * 2

    await worker.run("dev", summary="Built.")
    qa = await admin.claim("qa")
    assert "Built." in (await run(qa, "review dev")).stdout
    await run(qa, "review dev --reject --comment Again.")
    assert await states(admin, "dev") == ["inbox"]


CHECK = """
echo "token: [$REQUAL_TOKEN]"; grep -o '"summary": "[^"]*"'
case $REQUAL_TASK_ID in good) exit 0;; bad) exit 1;; slow) exec sleep 60;; *) exit 2;; esac
"""


@pytest.fixture
async def reported(pm, worker):
    async def report(*ids, **spec):
        for id_ in ids:
            await pm.create(id_, **spec)
            await worker.run(id_, summary=f"I am {id_}.")

    return report


async def test_a_programs_exit_code_is_its_verdict(pm, worker, reviewer, reported, launch):
    await reported("unsure", "slow", "good", "bad")
    await reported("elsewhere", queue="other")

    argv = "reviewer", "--once", "-q", "default", "--timeout", "5", "sh", "-c", CHECK
    program = await launch(*REQUAL, *argv, REQUAL_TOKEN=reviewer.token)

    assert await program.process.wait() == 1
    assert await states(pm, "good", "bad", "unsure", "slow", "elsewhere") == [
        "done",
        "inbox",
        *["review"] * 3,
    ]
    [review] = (await worker.claim("bad")).history.reviews
    assert (review.reviewer, review.comment) == ("reviewer", 'token: []\n"summary": "I am bad."')


async def test_a_reviewer_waits_for_reports_and_asks_once_about_each(
    pm, reviewer, reported, launch, tmp_path
):
    asked = tmp_path / "asked"
    check = f"echo $REQUAL_TASK_ID >> {asked}; {CHECK}"
    await launch(*REQUAL, "reviewer", "sh", "-c", check, REQUAL_TOKEN=reviewer.token)
    await reported("unsure")
    await eventually(asked.exists)

    await reported("good")

    async def is_accepted():
        return await states(pm, "good") == ["done"]

    await eventually(is_accepted)
    assert asked.read_text().split() == ["unsure", "good"]


async def test_a_reviewer_needs_the_role(server, worker):
    result = await requal("reviewer true", token=worker.token, env={"REQUAL_URL": server.url}, exits=4)
    assert "needs the role reviewer" in result.stderr

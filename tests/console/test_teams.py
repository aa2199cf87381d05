from tests.harness.actors import refused
from tests.services.tasks.support import await_children, child, delegate, states


def tree_on(page):
    rows = page.response.text.partition('id="tree"')[2].partition("</section>")[0].split('<li class="level-')
    return [(int(row[0]), row.partition("/console/tasks/")[2].partition('"')[0]) for row in rows[1:]]


async def test_a_tree_is_shown_in_order_a_page_at_a_time_and_by_state(console, pm, worker):
    await pm.create("plan", delegation={"max_tasks": 50, "max_depth": 2})
    await pm.create("stranger")
    plan, others = await worker.claim("plan"), [f"c{number}" for number in range(28)]
    await delegate(worker, plan, child("lead", delegation={}), *map(child, others))
    await await_children(worker, plan)
    await delegate(worker, await worker.claim("lead"), child("deep"))
    await worker.run("deep", "failed")

    page = await console.open("/console/tasks/plan")
    assert "All 30 inbox 28 active 1 failed 1" in page.text and "It waits for 24 more tasks" in page.text
    (onward,) = page.having("a", "href", rel="next")
    shown = tree_on(page) + tree_on(await console.open(onward))
    assert shown == [(1, "lead"), (2, "deep"), *((1, id_) for id_ in others)]
    assert tree_on(await console.open("/console/tasks/plan", below="failed")) == [(1, "deep")]
    assert "/console/tasks/lead" in (await console.open("/console/tasks/deep")).links


async def test_an_approver_raises_each_limit_that_has_stopped_a_task(server, browser, admin, pm, worker):
    await pm.create("dev", max_rework=0)
    await pm.create("qa", prerequisites=[{"task": "dev"}], on_stale="rerun", max_reruns=0)
    report = await worker.run("dev")
    await worker.run("qa")
    await admin.review(report, "reject")
    await admin.recover("dev")
    await admin.review(await worker.run("dev"), "reject")
    await pm.create("plan", delegation={"max_tasks": 1, "max_depth": 2})
    await delegate(worker, await worker.claim("plan"), child("lead", delegation={"max_tasks": 1}))
    lead = await worker.claim("lead")
    with refused("limit_reached"):
        await delegate(worker, lead, child("extra"))
    await worker.report(lead, "failed")

    for actor in (pm, await server.actor("junior", "approver", permission="read-only")):
        await browser.sign_in(actor)
        page = await browser.open("/console/tasks/dev")
        assert "limit of 0 rounds of rework" in page.text and "raise_limits" not in page.actions

    await browser.sign_in(await server.actor("ana", "approver"))
    for id_, limit in (("dev", "max_rework"), ("qa", "max_reruns"), ("lead", "max_tasks")):
        page = await browser.open(f"/console/tasks/{id_}")
        (offered,) = page.having("input", "value", name=limit)
        raised = await browser.press(page, "raise_limits", **{limit: "4" if id_ == "lead" else offered})
        assert raised.status == 200 and "raise_limits" not in raised.actions
    assert await states(pm, "dev", "qa", "lead") == ["inbox"] * 3


async def test_the_main_button_of_a_stale_task_in_review_runs_it_again(console, admin, worker):
    await admin.create("dev")
    await admin.create("qa", prerequisites=[{"task": "dev"}])
    report = await worker.run("dev")
    await worker.run("qa")

    async def main_buttons():
        page = await console.open("/console/tasks/qa")
        return set(page.having("a", "href", **{"class": "button primary"}))

    assert await main_buttons() == {"#report"}
    await admin.review(report, "reject")
    assert await main_buttons() == {"/console/recover?task_id=qa"}


async def test_a_forced_stop_is_unconfirmed_on_its_page_in_its_tree_and_to_its_dependant(
    console, admin, worker
):
    await admin.create("plan", delegation={})
    await delegate(worker, await worker.claim("plan"), child("dev"), child("qa", "dev"))
    await worker.claim("dev")
    await admin.post("/v1/tasks/dev/stop", reason="It hangs.", force=True)
    for id_, part in (("dev", "attempts"), ("plan", "tree"), ("qa", "blockers")):
        html = (await console.open(f"/console/tasks/{id_}")).response.text
        assert "unconfirmed" in html.partition(f'id="{part}"')[2].partition("</section>")[0], id_

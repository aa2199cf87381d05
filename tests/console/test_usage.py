from tests.harness.clock import slow_clock
from tests.services.tasks.support import child, delegate


async def test_a_person_sees_what_was_spent_and_raises_the_budget_above_the_task(server, browser, pm, worker):
    await slow_clock(server)
    await pm.put("/v1/queues/default", capacity=2, rate={"max": 5, "per_seconds": 60}, budget={"cost_usd": 9})
    await pm.create("plan", budget={"cost_usd": 1, "tokens": 500}, delegation={})
    await delegate(worker, plan := await worker.claim("plan"), child("dev"))
    await worker.act(plan, "heartbeat", usage={"cost_usd": 1.25})
    await worker.act(plan, "stopped")

    await browser.sign_in(pm)
    overview = (await browser.open("/console")).text
    assert "$1.25 used today, of $9.00" in overview and "Its budget is spent" in overview
    page = await browser.open("/console/tasks/dev")
    assert "$1.25 of $1.00: spent" in page.text and "0 of 500 tokens" in page.text
    assert "$1.25 of $9.00" in page.text
    assert page.form("set_budget")["fields"]["subject"] == "plan"
    assert page.having("input", "value", name="tokens") == ["500", ""]
    raised = await browser.press(page, "set_budget", cost_usd="3.50", tokens="500")
    assert "$1.25 of $3.50" in raised.text
    assert await pm.blockers("dev") == []


async def test_the_days_limits_are_raised_by_those_whom_the_api_lets(server, browser, admin, pm, worker):
    await slow_clock(server)
    await admin.put("/v1/workspace", capacity=7, budget={"cost_usd": 2})
    await pm.put("/v1/queues/dev", budget={"cost_usd": 1})
    for id_ in ("costly", "next"):
        await pm.create(id_, queue="dev")
    await worker.run("costly", usage={"cost_usd": 2.5})

    await browser.sign_in(pm)
    assert "/console/usage?queue=dev" in (await browser.open("/console/tasks/next")).links
    incident, _ = await pm.list("/v1/incidents")
    assert "See the day\u2019s limits" in (await browser.open(f"/console/incidents/{incident.id}")).text
    page = await browser.open("/console/usage", queue="dev")
    assert page.actions == {"limit_queue"} and "$2.50 of $1.00: spent" in page.text
    assert (await browser.press(page, "limit_queue", do="limit_workspace")).status == 403
    half = await browser.press(page, "limit_queue", cost_usd="10", max="5")
    assert (half.status, half.mistaken, half.having("div", "id", role="alert")) == (
        422,
        ["per_seconds"],
        ["outdated"],
    )
    assert half.having("input", "value", name="cost_usd") == ["10"]
    await browser.press(half, "limit_queue", cost_usd="10", max="5", per_seconds="60")
    assert (await pm.get("/v1/queues/dev")).rate == {"max": 5, "per_seconds": 60}
    assert await pm.blockers("next") == ["workspace_budget_spent"]

    await browser.sign_in(admin)
    await browser.do("/console/usage", "limit_workspace", capacity="7")
    assert await pm.blockers("next") == []
    assert (await pm.get("/v1/workspace")).capacity == 7

    await browser.sign_in(await server.actor("guest", "observer"))
    for address in ("usage", "tasks/costly"):
        assert (await browser.open(f"/console/{address}")).actions == set()

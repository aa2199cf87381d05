async def test_an_operator_asks_for_a_standing_grant_that_then_recovers_by_itself(
    server, browser, admin, pm, worker
):
    await browser.sign_in(pm)
    assert "/console/grants/new" in (await browser.open("/console/grants")).links
    typed = {"automatic": ["lost", "failure"], "hours": "2", "max_uses": "5", "reason": "Spot machines."}
    refused = await browser.do("/console/grants/new", "request_standing", **typed)
    assert refused.status == 422 and "name at least one queue or schedule" in refused.text
    assert refused.having("input", "value", checked=None) == ["lost", "failure"]

    wrong = await browser.press(refused, "request_standing", queues="dev", schedules="a/b", **typed)
    assert wrong.mistaken == ["schedules"] and "Schedules: takes letters" in wrong.text

    page = await browser.press(refused, "request_standing", queues="dev, qa", **typed)
    (grant,) = await pm.list("/v1/grants")
    assert page.address == f"/console/grants/{grant.id}"
    assert page.having("div", "class", id="notice") == ["banner wait"]
    assert (grant.state, grant.scope.queues, grant.max_uses) == ("pending", ["dev", "qa"], 5)
    assert (grant.automatic, grant.ttl_seconds) == (["lost", "failure"], 7200)

    await admin.post(f"/v1/grants/{grant.id}/approve")
    await pm.create("a", queue="qa")
    await worker.run("a", "failed")
    await server.sweep()
    assert (await pm.status("a")).state == "inbox"

    await browser.sign_in(worker)
    assert (await browser.open("/console/grants/new")).status == 403


async def test_a_suspended_grant_says_so_until_it_is_resumed(server, console, admin, worker):
    terms = {"scope": {"queues": ["default"]}, "automatic": ["failure"], "suspend_after": 1}
    grant = await admin.post("/v1/grants", reason="Flaky.", backoff_seconds=1, **terms)
    await admin.create("a")
    for _ in range(2):
        await worker.run("a", "failed")
        await server.sweep()
        await server.advance(5)

    page = await console.open(f"/console/grants/{grant.id}")
    assert "future tasks suspended" in page.text
    assert "future tasks effective" in (await console.press(page, "resume_grant")).text

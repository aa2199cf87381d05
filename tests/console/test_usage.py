async def test_a_person_sees_what_was_spent_and_raises_the_budget(browser, pm, worker):
    await pm.put("/v1/queues/default", capacity=2, rate={"max": 5, "per_seconds": 60}, budget={"cost_usd": 9})
    await pm.create("dev", budget={"cost_usd": 1, "tokens": 500})
    held = await worker.claim("dev")
    await worker.act(held, "heartbeat", usage={"cost_usd": 1.25})
    await worker.act(held, "stopped")

    await browser.sign_in(pm)
    overview = (await browser.open("/console")).text
    assert "$1.25 used today, of $9.00" in overview and "Its budget is spent" in overview
    page = await browser.open("/console/tasks/dev")
    assert "$1.00 or 500 tokens" in page.text
    assert page.having("input", "value", name="tokens") == ["500"]
    raised = await browser.press(page, "set_budget", cost_usd="3.50", tokens="500")
    assert "$3.50 or 500 tokens" in raised.text
    assert await pm.blockers("dev") == []

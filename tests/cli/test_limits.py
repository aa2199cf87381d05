from tests.cli.support import as_json, error_of, offered, printed, requal, row


async def test_status_shows_what_was_spent_and_offers_the_command_that_lets_the_work_go_on(admin, worker):
    await requal("tasks create Port --id port --budget-usd 0.50 --budget-tokens 900 --concurrency repo=2")
    attempt = await worker.attempts.claim_task("port")
    await attempt.heartbeat(usage={"cost_usd": 0.5, "input_tokens": 800})
    await attempt.confirm_stop()

    text = await printed("status port --check", exits=1)
    assert "$0.50 (800 tokens in, 0 out)" in text
    assert row(await printed("usage"), "default") == ["default", "$0.50", "800", "0"]
    assert "$0.50" in row(await printed("tasks attempts port"), "1")
    assert "$2.00 or 900 tokens" in await printed(offered(text, "tasks budget").replace(" N", " 2"))
    assert (await worker.attempts.claim_task("port")).task.concurrency.limit == 2


async def test_set_changes_only_the_figures_that_it_is_given(admin):
    await requal("queues set builds --capacity 4 --rate 60/m --budget-tokens 5")
    changed = await printed("queues set builds --capacity unlimited --budget-usd 20")
    assert changed == "Queue builds: 60 in 1m, $20.00 or 5 tokens a day.\n"
    await requal("workspace set --capacity 0")
    found = await as_json("workspace set --budget-usd 7")
    assert (found["capacity"], found["budget"]["cost_usd"]) == (0, 7)
    assert "60/m" in await error_of("queues set builds --rate 60", exits=2)
    assert "0.50" in await error_of("queues set builds --budget-usd 5,50", exits=2)


async def test_a_time_and_money_are_read_as_people_write_them(admin, worker):
    await requal("tasks create Later --id later --not-before 2h")
    await requal(
        "submit -", input="{id: a, title: A, budget: {cost_usd: 2.50}, not_before: 2199-01-01T09:00:00Z}"
    )
    assert (await admin.tasks.get("a")).budget.cost_usd == 2.5
    assert [(await admin.tasks.status(id_)).blockers[0].code for id_ in ("later", "a")] == ["not_before"] * 2
    await requal("tasks edit later --clear not-before")
    assert [attempt.task.id for attempt in await worker.attempts.claim(max_tasks=2)] == ["later"]

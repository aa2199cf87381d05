from tests.cli.support import as_json, error_of, offered, printed, requal, row

GRAPH = "- {id: dev, title: Fix}\n- {id: qa, title: Verify, prerequisites: [dev]}\n"


async def test_a_graph_is_submitted_from_a_file_or_a_pipe(admin, tmp_path):
    (file := tmp_path / "my tasks.yaml").write_text(GRAPH, encoding="utf-16")
    assert "Nothing was submitted" in await printed("submit --dry-run", str(file))
    assert await admin.tasks.list().all() == []
    assert row(await printed("submit", str(file)), "qa") == ["qa", "default", "dev", "Verify"]
    created = await as_json("submit -", input='{"title": "Ship", "prerequisites": ["qa"]}')
    assert created["tasks"][0]["prerequisites"][0]["task"] == "qa"


async def test_a_graph_that_is_refused_creates_nothing(admin):
    cycle = GRAPH.replace("Fix}", "Fix, prerequisites: [qa]}")
    assert "dependency_cycle" in await error_of("submit -", input=cycle, exits=2)
    message = await error_of("submit -", input=GRAPH + "- {id: x, title: X, priority: high}", exits=2)
    assert message.startswith("Error: Standard input, line 3: task 'x': priority: ")
    assert await admin.tasks.list().all() == []


async def test_status_sets_the_facts_side_by_side_and_leads_to_the_upstream(admin):
    await requal("submit -", input=GRAPH)
    text = await printed("status qa --check")
    facts = ("Liveness", "Eligibility", "Dependencies", "Delivery", "Acceptance")
    assert [row(text, fact)[1] for fact in facts] == ["idle", "eligible", "waiting", "not_required", "none"]
    assert "waits for a worker" in await printed(offered(text, "status"))
    assert (await as_json("status qa"))["blockers"][0]["subject"] == "dev"


async def test_the_commands_that_status_offers_carry_a_failed_task_to_acceptance(admin, worker, attempt):
    await attempt.report("failed", error="No such file")
    text = await printed("status dev --check", exits=1)
    assert "| No such file" in text
    assert row(await printed("tasks --attention"), "!")[1:3] == ["dev", "failed"]
    await requal(offered(text, "recover"))

    await (await worker.attempts.claim_task("dev")).report("succeeded", summary="Patched", output={"n": 1})
    report = await printed(offered(await printed("status dev"), "review"))
    assert "| Patched" in report and '"n": 1' in report
    await requal(offered(report, "review"))
    assert (await admin.tasks.acceptance("dev")).verdict == "accepted"
    attempts = await printed("tasks attempts dev")
    assert "grant" in row(attempts, "2") and "accepted" in row(attempts, "2")


async def test_an_offered_command_keeps_the_server_and_the_workspace(admin):
    await requal("-w blue queues pause default")
    await requal("tasks create Fix --id dev --workspace blue")
    command = offered(await printed(f"--url {admin.url} status dev -w blue"), "queues")
    assert command == f"queues resume default --url {admin.url} --workspace blue"
    await requal(command)
    assert (await as_json("status dev -w blue"))["blockers"] == []


async def test_a_rejection_reaches_the_next_attempt_and_an_old_report_cannot_be_accepted(worker, attempt):
    await error_of("review dev --accept", exits=5)
    old = await attempt.report("succeeded")
    await requal("review dev --reject --comment 'Add a test'")
    later = await worker.attempts.claim_task("dev")
    assert later.assignment.history.reviews[0].comment == "Add a test"
    await later.report("succeeded")
    assert "report_superseded" in await error_of(f"review dev --accept --report {old.id}", exits=5)


async def test_a_task_is_created_edited_and_shown(admin):
    await requal("tasks create Fix --id up")
    await requal("tasks create Verify --id qa --after up=reported --lease 2m --assignee admin --input '[0]'")
    await requal("tasks edit qa --priority 0 --title Check --clear assignee --clear stall")
    task = await admin.tasks.get("qa")
    assert (task.title, task.assignee, task.stall_seconds, task.lease_seconds) == ("Check", None, None, 120)
    text = await printed("tasks show qa")
    assert "up=reported" in text and "lease 2m" in text and "Input" in text
    assert "revision_mismatch" in await error_of(
        f"tasks edit qa --priority 1 --revision {task.revision - 1}", exits=5
    )
    assert "not both" in await error_of("tasks edit qa --assignee admin --clear assignee", exits=2)
    assert row(await printed("tasks events qa"), "2")


async def test_a_list_says_when_it_was_cut_and_can_go_on(admin):
    await admin.tasks.create_many([{"id": f"t{number}", "title": "a"} for number in range(52)])
    result = await requal("tasks")
    assert len(result.stdout.splitlines()) == 51 and "--all" in result.stderr
    first = await as_json("tasks list --limit 2")
    rest = await as_json("tasks list --all --cursor", first["next_cursor"])
    assert len({task["id"] for task in first["items"] + rest["items"]}) == 52
    assert await printed("tasks --state failed") == "No tasks.\n"


async def test_a_stop_is_unconfirmed_until_its_worker_speaks_or_for_ever_if_forced(admin, attempt):
    assert "dev is stopping" in await printed("stop dev")
    assert "Wait for its worker" in await printed("status dev")
    await attempt.confirm_stop(failed=True, error="It ignores signals")
    text = await printed("status dev")
    assert "It ignores signals" in text
    assert "needs a reason" in await error_of("stop dev --force", exits=2)
    assert "NO: forced by admin" in await printed(offered(text, "stop dev --force"))
    for line in ("status dev", "tasks show dev", "tasks list --search PARSER"):
        assert "stopped, unconfirmed" in await printed(line)


async def test_a_parents_stop_is_not_confirmed_while_its_child_may_run(admin, worker):
    await admin.tasks.create("Plan", id="plan", delegation={})
    plan = await worker.attempts.claim_task("plan")
    await plan.create_child("Fix", id="fix")
    fix = await worker.attempts.claim_task("fix")
    await plan.yield_()
    assert row(await printed("stop plan"), "Confirmed")[1].startswith("not")
    await fix.confirm_stop()
    assert row(await printed("status plan"), "Confirmed")[1].startswith("yes")


async def test_stopping_several_stops_those_that_it_can(admin):
    await admin.tasks.create("a", id="a")
    text = await printed("stop a nothing", exits=1)
    assert row(text, "a")[1:] == ["stopped", "confirmed"] and row(text, "nothing")[1] == "refused"

import asyncio

from tests.console.scenes import a_bad_morning, lost_with_their_node
from tests.services.operations.support import Agent, resolve


async def test_each_role_is_offered_only_what_it_may_do_and_can_do_no_more(server, browser):
    scene = await a_bad_morning(server)
    pages = ["/console", "/console/inbox", f"/console/incidents/{scene.incident.id}"]
    pages += [f"/console/tasks/{id_}" for id_ in ("e2e", "refund-881", "notice", "triage")]
    pages += [f"/console/grants/{scene.grant.id}"]
    deciding = {"approve_grant", "deny_grant", "revoke_grant", "approve_operation", "deny_operation"}
    for role, expected in {
        "coordinator": {"stop", "pause_queue", "acknowledge", "close", "set_budget"},
        "approver": {*deciding, "resolve_operation", "answer", "acknowledge", "close", "set_budget"},
        "reviewer": {"accept", "reject"},
        "observer": set(),
    }.items():
        await browser.sign_in(await server.actor(role, role))
        screens = [await browser.open(page) for page in pages]
        assert {screen.status for screen in screens} == {200}
        assert set().union(*(screen.actions for screen in screens)) == expected, role
        offers_recovery = any("/console/recover" in link for screen in screens for link in screen.links)
        assert offers_recovery == (role == "coordinator")

    (ticket,) = screens[0].having("input", "value", name="ticket")
    tried = await browser.post(
        "/console", {"ticket": ticket, "do": "approve_grant", "subject": scene.grant.id}
    )
    assert (tried.status, "it needs the role approver" in tried.text) == (403, True)
    assert (await browser.open("/console/recover", task_id="e2e")).status == 403


async def test_nobody_is_offered_a_decision_on_their_own_work(console, admin):
    await admin.create("a")
    attempt = await admin.claim("a")
    await admin.act(attempt, "operations", key="k", target="prod", action="deploy")
    await admin.act(attempt, "questions", text="Now?")
    shown = await console.open("/console/tasks/a")
    assert shown.actions == {"stop"}
    assert shown.text.count("This is your own") == 2


async def test_a_form_that_is_sent_many_times_acts_once(server, browser, pm, worker):
    incident = await lost_with_their_node(server, pm, worker, "a", "b")
    await browser.sign_in(pm)
    preview = await browser.open("/console/recover", incident_id=incident.id)

    answers = await asyncio.gather(*(browser.press(preview, "recover", reason="It died.") for _ in range(4)))
    assert [answer.status for answer in answers] == [200] * 4
    assert "not done again" in (await browser.press(preview, "recover", reason="It died.")).text
    assert "first one stands" in (await browser.press(preview, "recover", reason="Other words.")).text
    assert [grant.state for grant in await pm.list("/v1/grants")] == ["pending"]


async def test_a_coordinators_recovery_waits_for_an_approver_and_is_then_spent(
    server, browser, pm, worker, approver
):
    await lost_with_their_node(server, pm, worker, "a")
    await browser.sign_in(pm)
    requested = await browser.do(
        "/console/recover?task_id=a", "recover", reason="It died.", require_review="true"
    )
    (grant,) = await pm.list("/v1/grants")
    assert (requested.address, grant.require_review) == (f"/console/grants/{grant.id}", True)
    assert (await pm.status("a")).state == "interrupted"

    await approver.post(f"/v1/grants/{grant.id}/approve")
    (preview,) = [link for link in (await browser.open("/console/inbox")).links if "/recover" in link]
    await browser.do(preview, "recover")
    assert (await pm.status("a")).eligibility.authority == {"kind": "grant", "id": grant.id}

    await browser.do(requested.address, "revoke_grant")
    assert (await pm.status("a")).state == "interrupted"


async def test_a_recovery_does_only_what_its_preview_showed(server, console, pm, worker):
    incident = await lost_with_their_node(server, pm, worker, "a")
    preview = await console.open("/console/recover", incident_id=incident.id)
    await lost_with_their_node(server, pm, worker, "b")

    refused = await console.press(preview, "recover", reason="It died.")
    assert (refused.status, "changed since the preview" in refused.text) == (409, True)
    assert await pm.list("/v1/grants") == await pm.list("/v1/tasks", state="inbox") == []

    assert "Recover 2 tasks" in refused.text
    await console.press(refused, "recover", reason="It died.")
    assert len(await pm.list("/v1/tasks", state="inbox")) == 2


async def test_a_refusal_shows_in_its_form_or_on_top_if_the_form_has_gone(console, pm, worker, approver):
    await pm.create("a")
    await pm.create("held")
    hold = {"task": "held", "until": [{"task": "a"}]}
    grant = await pm.post("/v1/grants", tasks=["a"], reason="Why not.", holds=[hold])
    inbox = await console.open("/console/inbox")

    await worker.claim("held")
    refused = await console.press(inbox, "approve_grant", reason="What I typed")
    assert refused.status == 409
    said = refused.text.index("can be held only in the inbox", refused.text.index("Refused."))
    assert refused.text.index("Why not.") < said < refused.text.index("What I typed")

    await approver.post(f"/v1/grants/{grant.id}/deny")
    late = await console.press(refused, "deny_grant")
    assert late.text.index("is already denied by approver") < late.text.index("Nothing awaits you")


async def test_operations_questions_and_reports_are_decided_in_the_inbox(console, pm, worker):
    await pm.create("a")
    attempt, inbox = await worker.claim("a"), "/console/inbox"
    operation = await worker.act(attempt, "operations", key="k", target="prod", action="deploy")
    assert (await console.do(inbox, "approve_operation", digest="sha256:other")).status == 409
    assert "The operation is approved" in (await console.do(inbox, "approve_operation")).text
    assert "The operation is approved" not in (await console.open(inbox)).text
    await console.do(f"/console/operations/{operation.id}", "deny_operation", reason="Not\r\nnow.")
    assert (await pm.get(f"/v1/operations/{operation.id}")).decision_reason == "Not\nnow."

    option = ' "two"\r\nlines\u202e '
    await worker.act(attempt, "questions", text="Which?", options=[option])
    (value,) = (await console.open(inbox)).having("input", "value", name="option")
    await console.do(inbox, "answer", option=value)
    await worker.act(attempt, "questions", text="Why?")
    assert (await console.do(inbox, "answer", answer=" ")).status == 422
    await console.do(inbox, "answer", answer="Because.")
    assert [question.answer for question in await pm.list("/v1/questions")] == ["Because.", option]

    await worker.report(attempt)
    await console.do(inbox, "reject", comment="Again.")
    assert (await pm.status("a")).acceptance.verdict == "rejected"


async def test_each_blocker_comes_with_the_action_that_clears_it(console, admin, worker):
    for id_ in ("a", "upstream"):
        await admin.create(id_)
    hold = {"task": "a", "until": [{"task": "upstream"}]}
    await admin.post("/v1/grants", tasks=["upstream"], reason="Wait.", holds=[hold])
    await console.do("/console", "pause_queue")
    await admin.post("/v1/restoration")
    assert await admin.blockers("a") == ["dispatch_paused", "queue_paused", "held"]

    for button in ("resume_dispatch", "resume_queue", "lift_hold"):
        await console.do("/console/tasks/a", button)
    await worker.claim("a")

    assert "The stop is requested" in (await console.do("/console/tasks/a", "stop")).text
    assert "a forced stop needs a reason" in (await console.do("/console/tasks/a", "stop")).text
    forced = await console.do("/console/tasks/a", "stop", reason="The node is gone.")
    assert "unconfirmed Forced by admin: The node is gone." in forced.text


async def test_an_old_page_neither_resolves_a_later_send_nor_closes_newer_failures(
    console, admin, pm, worker
):
    await admin.post("/v1/policies", decision="allow")
    await pm.create("dev")
    agent = Agent(worker, await worker.claim("dev"))
    first = await agent.send("unknown")
    old = await console.open(f"/console/operations/{first.id}")
    await resolve(admin, first, "not_applied")
    await agent.send("unknown")
    answered = await console.press(old, "resolve_operation", outcome="not_applied", reason="I looked.")
    assert (answered.status, "latest send is 2, not 1" in answered.text) == (409, True)

    for task in "ab":
        await pm.create(task)
    await worker.run("a", "failed")
    (incident,) = await pm.list("/v1/incidents")
    old, older = [await console.open(f"/console/incidents/{incident.id}") for _ in range(2)]
    await pm.post(f"/v1/incidents/{incident.id}/acknowledge")
    assert "already done by pm" in (await console.press(old, "acknowledge")).text
    await worker.run("b", "failed")
    assert (await console.press(older, "close")).status == 409


async def test_a_forced_stop_is_checked_from_its_page(console, admin, worker):
    await admin.create("dev")
    await worker.claim("dev")
    await admin.post("/v1/tasks/dev/stop", force=True, reason="Its host is gone.")
    shown = await console.do("/console/tasks/dev", "check_stop", reason="The host is off.")
    assert "Checked by admin" in shown.text and not (await admin.status("dev")).attention

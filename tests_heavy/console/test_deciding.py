import re

from playwright.async_api import expect
from starlette.responses import HTMLResponse

from tests.console.decision_scenes import a_full_inbox
from tests.console.scenes import lost_with_their_node, unknown_operation
from tests.harness.server import listening
from tests_heavy.console.chromium import PHONE, sign_in


async def tab_to(page, locator):
    for _ in range(40):
        await page.keyboard.press("Tab")
        if await locator.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"The keyboard does not reach {locator}")


async def test_an_approver_reads_a_grants_scope_and_approves_it_by_keyboard(visit, pm, worker, approver):
    await pm.create("dev")
    await pm.create("qa")
    await worker.run("dev", "failed")
    hold = {"task": "qa", "until": [{"task": "dev", "condition": "reported"}]}
    grant = await pm.post("/v1/grants", tasks=["dev"], reason="A flake.", ttl_seconds=5400, holds=[hold])

    page = await visit(approver, "/console/inbox")
    for scope in (
        "Let pm recover 1 task",
        "dev at revision 1",
        "1 h 30 min",
        "qa waits until dev has reported",
    ):
        await expect(page.get_by_role("article")).to_contain_text(scope)
    await tab_to(page, page.get_by_label("Reason"))
    await page.keyboard.type("Agreed.\nOnce.")
    await tab_to(page, page.get_by_role("button", name="Approve"))
    await page.keyboard.press("Enter")

    await expect(page.get_by_role("status")).to_contain_text("The grant is approved")
    decided = await pm.get(f"/v1/grants/{grant.id}")
    assert (decided.state, decided.decided_by, decided.decision_reason) == (
        "effective",
        "approver",
        "Agreed.\nOnce.",
    )


async def test_an_unknown_operation_is_resolved_on_a_phone(visit, pm, worker, approver):
    await pm.create("refund")
    operation = await unknown_operation(
        worker, approver, await worker.claim("refund"), arguments={"to": "a\u202eb"}
    )

    page = await visit(approver, "/console/inbox", **PHONE)
    for evidence in ("No reply within 30 s.", "not found", operation.idempotency_key):
        await expect(page.get_by_role("article")).to_contain_text(evidence)
    await expect(page.locator(".value mark")).to_have_text("\\u202e")
    await page.get_by_label("It was not applied").tap()
    await page.get_by_label("How do you know?").fill("The provider's log has no such request.")
    await page.get_by_role("button", name="Resolve").tap()

    await expect(page.get_by_text("Nothing awaits you")).to_be_visible()
    resolved = await pm.get(f"/v1/operations/{operation.id}")
    assert (resolved.state, resolved.resolved_by) == ("not_applied", "approver")


async def test_a_reviewer_accepts_a_report_with_or_without_scripts(visit, pm, worker, reviewer):
    for id_, scripts in (("one", True), ("two", False)):
        await pm.create(id_)
        await worker.run(id_, summary="Patched the parser.", output={"commit": "9f2c1ab"})

        page = await visit(reviewer, f"/console/tasks/{id_}", java_script_enabled=scripts)
        await page.get_by_role("link", name="Review the report").click()
        await expect(page.locator("#report")).to_contain_text("9f2c1ab", use_inner_text=True)
        await page.get_by_role("button", name="Accept").dblclick()

        await expect(page.locator("#acceptance .verdict")).to_have_text("accepted")
        assert (await pm.event_kinds(id_)).count("task.accepted") == 1


async def test_a_double_click_does_not_decide_the_card_that_moves_under_it(visit, pm, worker, reviewer):
    for id_ in ("one", "two"):
        await pm.create(id_)
        await worker.run(id_)
    page = await visit(reviewer, "/console/inbox")
    accept = page.get_by_role("button", name="Accept")
    await accept.first.click()
    await expect(page.get_by_role("article")).to_be_focused()

    await page.evaluate(
        "addEventListener('submit', (event) => { window.sent = true; event.preventDefault() })"
    )
    await accept.hover()
    for count, is_sent in ((2, None), (1, True)):
        await page.mouse.down(click_count=count)
        await page.mouse.up(click_count=count)
        assert await page.evaluate("window.sent") is is_sent


async def test_an_alert_on_another_site_leads_to_the_recovery_of_its_incident(server, browser, admin):
    pm = await server.actor("pm", "coordinator", workspace="acme")
    worker = await server.actor("worker", "worker", workspace="acme")
    incident = await lost_with_their_node(server, pm, worker, "dev", "ops", "dropped")
    await pm.post("/v1/tasks/dropped/stop")
    link = f"{server.url}/console/incidents/{incident.id}?workspace=acme"

    async with listening(HTMLResponse(f'<a href="{link}">The alert</a>')) as chat:
        page = await browser.new_page()
        for signed_in in (False, True):
            await page.goto(chat.replace("127.0.0.1", "localhost"))  # to a browser, another site
            await page.get_by_text("The alert").click()
            if not signed_in:
                await sign_in(page, admin.token)
            await expect(page.get_by_role("heading", level=1)).to_have_text(incident.title)

    await page.get_by_role("button", name="Acknowledge").click()
    await page.get_by_role("link", name="Recover affected tasks").click()
    await expect(page.locator("section", has_text="Will be skipped")).to_contain_text("dropped")
    assert await pm.list("/v1/grants") == []
    await page.get_by_label("Why may this work go on?").fill("The node is replaced.")
    await page.get_by_role("button", name="Recover 2 tasks").click()
    await expect(page.get_by_role("status")).to_contain_text("Recovered")
    await page.get_by_role("button", name="Close").click()
    await expect(page.get_by_role("status")).to_contain_text("closed")

    assert [assignment.release.authority.kind for assignment in await worker.pull(max_tasks=5)] == [
        "grant"
    ] * 2
    closed = await pm.get(f"/v1/incidents/{incident.id}")
    assert (closed.acknowledged_by, closed.closed_by) == ("admin", "admin")


async def test_a_refusal_takes_the_focus_in_the_form_that_it_answers(visit, admin):
    await admin.create("a")
    page = await visit(admin, "/console/tasks/a#terms")
    await expect(page).to_have_url(re.compile("/console/tasks/a#terms$"))
    await page.get_by_text("Stop…").click()
    await page.keyboard.press("Escape")
    await expect(page.get_by_label("Reason")).to_be_hidden()

    await page.get_by_text("Stop…").click()
    await page.get_by_label("Reason").evaluate("field => field.value = 'x'.repeat(16001)")
    await page.get_by_role("button", name="Stop", exact=True).click()
    await expect(page.locator("form").get_by_role("alert")).to_be_focused()


async def test_drafts_stay_with_their_cards_through_a_decision_a_lost_race_and_back(server, visit, approver):
    scene = await a_full_inbox(server)
    page = await visit(server.admin, "/console/inbox")
    unknown, repeat, reviewed = (
        page.locator(f"#{scene[name].id}") for name in ("unknown", "repeat", "reviewed")
    )
    question = page.locator("#questions article")
    await unknown.get_by_label("It succeeded").check()
    await repeat.get_by_label("Reason").fill("For the refund")
    await reviewed.get_by_label("Comment").fill("For the review")
    await question.get_by_label("No", exact=True).check()
    await question.evaluate("card => scrollBy(0, card.getBoundingClientRect().top - 300)")
    before = await repeat.bounding_box()

    await question.get_by_role("button", name="Answer").click()
    await expect(page.get_by_role("status")).to_be_in_viewport()
    await expect(reviewed).to_be_focused()
    assert abs((await repeat.bounding_box())["y"] - before["y"]) < 2
    for goes_back in (False, True):
        if goes_back:
            await page.go_back()
        await expect(question).to_have_count(0)
        await expect(unknown.get_by_label("It succeeded")).to_be_checked()
        drafts = await page.locator("textarea").evaluate_all("fields => fields.map(one => one.value)")
        assert drafts == ["", "For the refund", "For the review", ""]

    await approver.post(f"/v1/operations/{scene.repeat.id}/deny", reason="She has had it.")
    await repeat.get_by_role("button", name="Approve").click()
    await expect(page.get_by_role("alert")).to_contain_text("was denied by approver at")
    await expect(page.get_by_role("alert")).to_be_in_viewport()
    await expect(page.get_by_label("What you wrote")).to_have_value("For the refund")


async def test_a_page_that_follows_changes_holds_a_draft_and_ends_with_the_session(
    server, browser, admin, approver, worker
):
    await admin.create("a")
    attempt = await worker.claim("a")
    question = await worker.act(attempt, "questions", text="Which region?")
    context = await browser.new_context(base_url=server.url)
    page, other = await context.new_page(), await context.new_page()
    await page.goto("/console/tasks/a")
    await sign_in(page, admin.token)
    await page.get_by_label("Your answer").fill("Europe")
    await page.locator("h1").select_text()

    await approver.post(f"/v1/questions/{question.id}/answer", answer="Asia")
    await worker.report(attempt, summary="Went with Asia.")
    await expect(page.locator("#report")).to_contain_text("Went with Asia.")
    assert await page.evaluate("getSelection().toString()") == await page.locator("h1").inner_text()
    await page.locator("[data-held]").get_by_role("button", name="Answer").click()
    await expect(page.get_by_role("alert")).to_contain_text("The question was answered by approver")

    await admin.create("b")
    await worker.act(await worker.claim("b"), "operations", key="k", target="bank", action="POST /pay")
    await page.goto("/console/tasks/b")
    await admin.put("/v1/targets/bank", connection={"kind": "http", "url": "http://127.0.0.1:9"})
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator(".address")).to_contain_text("127.0.0.1:9")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.get_by_role("alert")).to_contain_text("its target was set again")

    await page.goto("/console/inbox")
    await other.goto("/console")
    await other.locator(".account summary").click()
    await other.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()

import re
from functools import partial

from tests.console.decision_scenes import a_full_inbox
from tests.console.scenes import unknown_operation
from tests.console.support import Browser

INBOX = "/console/inbox"


async def test_an_approval_shows_its_request_rules_approvers_limit_and_earlier_twin(
    server, browser, admin, approver
):
    scene = await a_full_inbox(server)
    page = f"/console/operations/{scene.repeat.id}"
    await browser.sign_in(approver)
    shown = await browser.open(page)
    for fact in (
        "For Answer Ms Ito's complaint",
        "POST http://127.0.0.1:9/…/v1/refunds",
        '{"charge":"ch_881","amount":64000,"note":"Dear Ms Ito,\\n\\nWe are sorry for the delay."}',
        "Rule large-refunds asks for approval when arguments.body.amount > 50000.",
        "36,000 of 100,000 left. This takes 64,000, 28,000 past the limit.",
        "counts arguments.body.amount over the last 1 d.",
        "Approve a repeat",
        "Approved by ana",
        ": She has waited long.",
        "Needs 1 more approval from any approver (rule large-refunds)",
        "An identical request has already succeeded.",
        "for Refund order 881",
    ):
        assert fact in shown.text
    assert "acct_7" not in shown.response.text

    await server.advance(86_401)
    assert "100,000 of 100,000 left" in (await browser.open(page)).text
    await admin.post("/v1/policies", name="freeze", decision="forbid")
    forbidden = await browser.open(page)
    assert "not be sent, even if approved" in forbidden.text and forbidden.actions == {"deny_operation"}


async def test_an_approval_binds_to_the_target_as_it_was_shown(server, console, admin, worker):
    async def connect(port):
        await server.advance(1)
        await admin.put("/v1/targets/bank", connection={"kind": "http", "url": f"http://127.0.0.1:{port}"})

    await admin.create("a")
    pay = {"target": "bank", "action": "POST /pay", "arguments": {"body": {"to": "a\u200db"}}}
    operation = await worker.act(await worker.claim("a"), "operations", key="k", **pay)
    shown = await console.open(INBOX)
    for change, told in (
        (partial(connect, 7), "set again by admin"),
        (partial(admin.delete, "/v1/targets/bank"), "removed"),
        (partial(connect, 7), "set again by admin"),
        (partial(connect, 9), "set again by admin"),
    ):
        await change()
        shown = await console.press(shown, "approve_operation", reason="Mine")
        assert shown.status == 409 and f"its target was {told}" in shown.text and "Mine" in shown.text
    assert (await admin.get(f"/v1/operations/{operation.id}")).approvals == []

    assert "POST http://127.0.0.1:9/pay" in shown.text and "\u200d" not in shown.text
    assert "The operation is approved" in (await console.press(shown, "approve_operation")).text


async def test_a_run_of_denials_does_not_hide_an_identical_request_that_was_sent(console, admin, pm, worker):
    await pm.create("a")
    attempt, pay = await worker.claim("a"), {"target": "bank", "action": "pay"}
    sent = await unknown_operation(worker, admin, attempt, **pay)
    await admin.post(f"/v1/operations/{sent.id}/resolve", outcome="succeeded", reason="It is in the log.")
    for key in "abcd":
        await worker.act(attempt, "operations", key=key, **pay)
        shown = await console.open(INBOX)
        assert "An identical request has already succeeded" in shown.text
        await console.press(shown, "deny_operation")


async def test_whoever_decides_second_is_told_who_was_first_and_keeps_their_words(server, console):
    await a_full_inbox(server)
    async with (other := Browser(server.url)).http:
        await other.sign_in(await server.actor("ben", "approver", "reviewer"))
        old = await console.open(INBOX)
        for first, theirs, second, mine, told in (
            ("deny_operation", {"reason": "Paid."}, "approve_operation", {"reason": "Mine"}, "denied"),
            ("accept", {"comment": "Paid."}, "reject", {"comment": "Mine"}, "accepted"),
            (
                "resolve_operation",
                {"reason": "Paid.", "outcome": "not_applied"},
                "resolve_operation",
                {"reason": "Mine", "outcome": "failed"},
                "resolved as not applied",
            ),
        ):
            await other.do(INBOX, first, **theirs)
            late = await console.press(old, second, **mine)
            assert late.status == 409
            assert re.search(
                rf"was {told} by ben at [-\d]+ [:\d]+ UTC: “Paid.”.* not recordedMine", late.text
            )
        await other.do(INBOX, "answer", option='"No"')
        assert "The question was answered by ben" in (await console.press(old, "answer", option='"No"')).text


async def test_the_inbox_counts_pages_and_filters_all_that_waits(console, pm, worker):
    for number in range(25):
        await pm.create(f"t{number}", title=f"Chore {number:02}", queue="odd" if number % 2 else "even")
        attempt = await worker.claim(f"t{number}")
        if number < 20:
            await worker.act(attempt, "questions", text="Now?")
        await worker.report(attempt)
    await pm.post("/v1/grants", tasks=["t1"], reason="Again.")

    screens = [await console.open(INBOX)]
    while onward := screens[-1].having("a", "href", rel="next"):
        screens.append(await console.open(onward[0]))
    cards = [screen.having("article", "id") for screen in screens]
    assert [len(ids) for ids in cards] == [20, 20, 6] and len(set().union(*cards)) == 46
    assert all("All 46 Grants 1 Questions 20 Reviews 25" in screen.text for screen in screens)
    assert re.findall(r"Chore (\d+)", screens[-1].text) == ["19", "20", "21", "22", "23", "24"]

    assert "Chore 01 t1 at revision 1" in screens[0].text

    odd = await console.open(INBOX, queue="odd", kind="reviews")
    assert "All 23 Grants 1 Questions 10 Reviews 12" in odd.text and len(odd.having("article", "id")) == 12
    assert "46waiting for you" in (await console.open("/console")).text
    assert "All 2 Questions 1 Reviews 1" in (await console.open(INBOX, search="CHORE 07")).text
    for wrong in ({"queue": "a b"}, {"kind": "all"}, {"cursor": "x"}):
        assert (await console.open(INBOX, **wrong)).status == 422


async def test_a_review_offers_only_what_can_succeed_and_its_verdict_stays(server, console, admin):
    scene = await a_full_inbox(server)
    blocked = await console.open("/console/tasks/mail")
    assert "First this must be settled: send on mail (unknown)" in blocked.text
    assert "accept" not in blocked.actions
    resolved = await console.press(
        blocked, "resolve_operation", outcome="succeeded", reason="It is in the log."
    )
    assert "report can now be reviewed" in resolved.text and "accept" in resolved.actions
    assert "Reject and fail" not in resolved.text

    last = await console.open(f"/console/reports/{scene.reviewed.id}")
    assert "Reject and fail the task" in last.text
    rejected = await console.press(last, "reject", comment="Credit notes\nare wrong.")
    assert "its task has failed" in rejected.text and (await admin.status("vat")).state == "failed"
    assert re.search("Rejected by admin [^:]+: Credit notes are wrong.", rejected.text)


async def test_a_grant_whose_hold_can_no_longer_be_placed_offers_only_a_denial(console, pm, worker):
    await pm.create("broken")
    await pm.create("next")
    await worker.run("broken", "failed", error="It broke.")
    holds = [{"task": "next", "until": [{"task": "broken"}]}]
    await pm.post("/v1/grants", reason="Wait for the repair.", tasks=["broken"], holds=holds)
    assert (await console.open(INBOX)).actions == {"approve_grant", "deny_grant"}

    await worker.claim("next")
    inbox = await console.open(INBOX)
    assert inbox.actions == {"deny_grant"} and "'next' is active, and can be held only" in inbox.text


async def test_a_stale_reports_main_button_makes_it_run_again(browser, admin, worker, reviewer):
    await admin.create("up")
    await admin.create("down", prerequisites=[{"task": "up"}])
    await admin.review(await worker.run("up"))
    page = f"/console/reports/{(await worker.run('down')).id}"
    await admin.post("/v1/recoveries", tasks=["up"], reason="Wrong.")

    await browser.sign_in(admin)
    shown = await browser.open(page)
    assert shown.having("a", "href", **{"class": "button primary"}) == ["/console/recover?task_id=down"]
    assert shown.actions == {"reject"}
    await browser.sign_in(reviewer)
    assert (await browser.open(page)).having("button", "value", **{"class": "primary"}) == ["reject"]


async def test_resolving_says_what_follows_and_offers_a_recovery_that_is_needed(server, console, pm, worker):
    for id_ in ("running", "lost"):
        await pm.create(id_)
        await unknown_operation(worker, server.admin, await worker.claim(id_), arguments={"for": id_})
        if id_ == "lost":
            await server.lapse()
        shown = await console.do(INBOX, "resolve_operation", outcome="not_applied", reason="I looked.")
        assert ("may send it again" in shown.text) == (id_ == "running")
    assert "a coordinator must recover it" in shown.text and "Resolved as not applied by admin" in shown.text
    assert "/console/recover?task_id=lost" in shown.links


async def test_what_a_card_has_no_room_for_is_decided_on_its_own_page(console, pm, worker):
    await pm.create("a")
    attempt, long = await worker.claim("a"), {"script": "echo hello\n" * 1000 + "the last line"}
    await worker.act(attempt, "operations", key="k", target="shell", action="run", arguments=long)
    await worker.report(attempt, output=long)
    inbox = await console.open(INBOX)
    assert inbox.actions == {"deny_operation", "reject"} and "the last line" not in inbox.text
    pages = [await console.open(link) for link in inbox.having("a", "href", **{"class": "button primary"})]
    assert [page.actions - inbox.actions for page in pages] == [{"approve_operation"}, {"accept"}]
    assert all("the last line" in page.text for page in pages)


async def test_a_result_whose_channel_was_deleted_is_sent_only_where_it_is_told_to(console, admin, worker):
    for name in ("another", "ours"):
        await admin.put(f"/v1/channels/{name}", kind="webhook", url="http://127.0.0.1:9/")
    await admin.create("a", review="waived", delivery={"mode": "channel", "channel": "ours"})
    await worker.run("a")
    assert "selected>ours" in (await console.open("/console/tasks/a")).response.text
    await admin.delete("/v1/channels/ours")

    shown = await console.open("/console/tasks/a")
    assert "Its channel, ours, has been deleted." in shown.text and shown.having("option", "value") == [""]
    assert (await console.press(shown, "redeliver")).status >= 400
    assert "being sent again" in (await console.do("/console/tasks/a", "redeliver", channel="another")).text

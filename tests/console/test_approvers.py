async def test_a_card_says_who_is_needed_and_offers_only_what_policy_leaves_to_the_viewer(
    server, browser, admin, worker
):
    await admin.post("/v1/policies", name="large", decision="approve", approvals=2, approvers=["finance"])
    await admin.create("a")
    operation = await worker.act(await worker.claim("a"), "operations", key="k", target="prod", action="pay")
    page = f"/console/operations/{operation.id}"

    await browser.sign_in(admin)
    shown = await browser.open(page)
    assert (shown.actions, "leaves this to other people" in shown.text) == (set(), True)

    await browser.sign_in(await server.actor("ben", "approver", groups=["finance"]))
    shown = await browser.do(page, "approve_operation")
    assert "still needs another" in shown.text
    assert "by ben" in shown.text and "1 more approval from finance (rule large)" in shown.text
    assert shown.actions == {"deny_operation"}

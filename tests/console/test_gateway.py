"""Policies, targets and the record of decisions."""

import csv
import io
import json
from datetime import date, timedelta

from tests.client.support import refusing_socket
from tests.console.scenes import DAY, REFUNDS, refunds_behind_the_gateway
from tests.services.gateway.support import SECRET, Agent, Target, response


async def test_an_observer_reads_the_rules_and_tries_requests_against_them(server, browser, admin):
    await refunds_behind_the_gateway(server)
    await browser.sign_in(await server.actor("guest", "observer"))
    page = await browser.open("/console/policies")
    assert "2 approvals from ana or ben or admin" in page.text
    assert "9,500 left, 40,500 spent" in page.text
    assert page.text.index("no-deletes") < page.text.index("large-refunds") < page.text.index("small-refunds")
    assert "Rules that fit deploys 1" in (await browser.open("/console/policies", target="deploys")).text

    def refund(amount):
        return {**REFUNDS, "arguments": json.dumps({"body": {"amount": amount}})}

    for typed, words in (
        (refund(900), "It goes ahead"),
        (refund(900), "900 on top of 40500"),
        (refund(250_000), "It needs 2 approvals from ana or ben or admin (rule large-refunds)."),
        ({"target": "payments", "action": "DELETE /v1/customers/1"}, "Policy forbids it."),
        ({"target": "<x-evil>", "action": "send"}, "No rule decides it"),
    ):
        tried = await browser.press(page, "ask", **typed)
        assert (tried.status, words in tried.text) == (200, True), tried.text
        assert tried.having("input", "value", name="target") == [typed["target"]]

    for field, text in (
        ("arguments", "{amount: 1}"),
        ("arguments", '{"a": 1, "a": 2}'),
        ("arguments", "[" * 5000),
        ("arguments", "NaN"),
        ("task_id", "nowhere"),
        ("principal", "two words"),
        ("action", ""),
    ):
        tried = await browser.press(page, "ask", **{**refund(1), field: text})
        assert (tried.status, tried.mistaken, tried.having("p", "id", **{"class": "mistake"})) == (
            422,
            [field],
            [f"mistake:{field}"],
        )

    await server.advance(DAY + 1)
    await browser.sign_in(admin)
    assert "50,000 left, 0 spent" in (await browser.open("/console/policies")).text


async def test_a_limit_for_each_value_shows_the_fullest(console, admin, worker):
    await admin.post("/v1/policies", decision="allow", limit={"max": 3, "per_seconds": 60, "by": "action"})
    await admin.create("a")
    held = await worker.claim("a")
    for number, action in enumerate("xxy"):
        sent = await worker.act(
            held, "operations", key=str(number), target="t", action=action, arguments=number
        )
        await worker.post(f"/v1/operations/{sent.id}/begin", attempt_id=held.attempt.id)
    assert "1 left, 2 spent, for the most used of 2 values" in (await console.open("/console/policies")).text


async def test_a_target_shows_its_sends_and_health_and_even_an_admin_sees_no_credential(
    console, admin, worker
):
    await admin.put("/v1/secrets/KEY", value=SECRET)
    await admin.post("/v1/policies", decision="allow")
    await admin.create("dev")
    agent = Agent(worker, await worker.claim("dev"))

    async def connect(origin):
        headers = {"Authorization": "Bearer ${KEY} literal1", "X-Account": "literal2"}
        connection = {"kind": "http", "url": f"{origin}/literal3?account=literal4", "headers": headers}
        await admin.put("/v1/targets/payments", connection=connection, lookup_url=f"{origin}/literal5")

    async def shows(*words):
        for address in ("/console/targets", "/console/targets/payments"):
            page = await console.open(address)
            assert all(one in page.text for one in words), page.text
            assert "literal" not in page.response.text and "sk_live" not in page.response.text
        return page

    async with Target().listening() as target:
        await connect(target.url)
        await shows("unused", target.url)
        for amount in range(26):
            await agent.refund(amount)
        page = await shows("healthy", "20 of its last 20 sends went through")
        (earlier,) = page.having("a", "href", rel="next")
        assert (await console.open(earlier)).text.count("POST /refunds") == 1
        target.script = [response(401, {"error": f"Bad key {SECRET}"})]
        await agent.refund(100)
        await shows("degraded", "19 of its last 20")
    with refusing_socket() as (_, url):
        await connect(url)
        for amount in (101, 102):
            await agent.refund(amount)
    await shows("failing")
    await admin.delete("/v1/secrets/KEY")
    await shows("unusable", "sets the secret KEY")
    assert (await console.open("/console/targets/other")).status == 404


async def test_decisions_are_filtered_and_paged_and_their_csv_has_all_that_match(
    server, console, admin, worker
):
    ana = await server.actor("ana", "approver")
    await admin.create("dev")
    held = await worker.claim("dev")
    for number in range(103):
        asked = await worker.act(held, "operations", key=str(number), target="mail", action="send")
        await (ana if number else admin).post(f"/v1/operations/{asked.id}/deny", reason=f"=1+{number}")
    await admin.post("/v1/grants", scope={"queues": ["nightly"]}, reason="All week.")
    await admin.post("/v1/grants", tasks=["dev"], reason="Once.")

    page = await console.open("/console/decisions", actor="ana", target="mail", kind="operation.denied")
    (onward,) = page.having("a", "href", rel="next")
    second = await console.open(onward)
    assert "=1+102" in page.text and "=1+52 " in second.text and "=1+52 " not in page.text
    (link,) = [link for link in second.links if ".csv" in link]
    rows = list(csv.DictReader(io.StringIO((await console.http.get(link)).content.decode("utf-8-sig"))))
    assert [row["reason"] for row in rows] == [f"'=1+{number}" for number in range(102, 0, -1)]

    day = date.fromisoformat(rows[0]["at"][:10])
    for query, words in (
        ({"kind": "grant.approved"}, "A standing grant for admin to redispatch nightly"),
        ({"kind": "grant.approved"}, "A grant for admin to redispatch dev"),
        ({"since": day, "through": day}, "=1+102"),
        ({"since": day + timedelta(days=2)}, "No decision matches"),
        ({"through": "9999-12-31"}, "Through: Input should be less"),
        ({"actor": "\x00"}, "Person: holds U+0000"),
    ):
        assert words in (await console.open("/console/decisions", **query)).text, query
    assert (await console.open("/console/decisions.csv", since="soon")).status == 422


async def test_one_who_may_not_read_the_api_reads_none_of_these_pages(server, browser, admin, worker):
    await admin.create("dev")
    held = await worker.claim("dev")
    await admin.put("/v1/targets/mail")
    await browser.sign_in((await server.actor("other", "observer", workspace="team-b")).within("team-b"))
    for address in (
        "policies",
        "targets",
        "targets/mail",
        "decisions",
        "decisions.csv",
        "usage",
        "tasks/dev/log",
    ):
        assert (await browser.open(f"/console/{address}", workspace="default")).status == 403, address
    assert (await browser.open(f"/console/logs/{held.attempt.id}", workspace="team-b")).status == 404

"""Things that wait for a person, as real agents write them."""

from tests.console.scenes import unknown_operation
from tests.harness.actors import Json

DIFF = """diff --git a/billing/totals.py b/billing/totals.py
--- a/billing/totals.py
+++ b/billing/totals.py
@@ -12,5 +12,5 @@ def total(lines):
     net = sum(line.cents for line in lines)
-    return round(net * (1 + VAT))
+    return net + sum(vat_of(line) for line in lines)  # rounded for each line, as the invoice is

 def vat_of(line):
"""
SUMMARY = """## What changed
VAT is now rounded **for each line**, in `total()`. See [the ticket](https://tracker.example/412).

| Suite | Result |
|---|--:|
| billing | 212 passed |

- Old invoices are untouched.
- Nothing was migrated.
"""


def refund(cents):
    body = {"charge": "ch_881", "amount": cents, "note": "Dear Ms Ito,\n\nWe are sorry for the delay."}
    return {"target": "payments", "action": "POST /v1/refunds", "arguments": {"query": {}, "body": body}}


async def a_full_inbox(server):
    """One of each thing that is hard to decide."""
    admin, pm = server.admin, await server.actor("lead", "coordinator")
    agent, ana = await server.actor("billing-agent", "worker"), await server.actor("ana", "approver")
    rule = {"target": "payments", "action": "POST /v1/refunds"}
    limit = {"max": 100_000, "of": "arguments.body.amount", "per_seconds": 86_400}
    await admin.post("/v1/policies", name="daily-refunds", decision="allow", limit=limit, **rule)
    for id_, title in {
        "first": "Refund order 881",
        "again": "Answer Ms Ito's complaint",
        "vat": "Round VAT as the invoice does",
        "mail": "Send the March statements",
    }.items():
        await pm.create(id_, title=title, max_rework=0 if id_ == "vat" else 3, lease_seconds=3600)

    first = await agent.claim("first")
    sent = await agent.act(first, "operations", key="refund", **refund(64_000))
    for step, body in {"begin": {}, "result": {"send": 1, "outcome": "succeeded"}}.items():
        await agent.post(f"/v1/operations/{sent.id}/{step}", attempt_id=first.attempt.id, **body)
    await admin.put("/v1/targets/payments", connection={"kind": "http", "url": "http://127.0.0.1:9/acct_7"})
    large = {"when": "arguments.body.amount > 50000", "approvals": 2}
    await admin.post("/v1/policies", name="large-refunds", decision="approve", **large, **rule)
    again = await agent.claim("again")
    repeat = await agent.act(again, "operations", key="refund", **refund(64_000))
    await ana.post(f"/v1/operations/{repeat.id}/approve", digest=repeat.digest, reason="She has waited long.")
    await agent.act(again, "questions", text="Shall I add a voucher?", options=["Yes, 10 EUR", "No"])

    reviewed = await agent.run("vat", summary=SUMMARY, output={"commit": "9f2c1ab", "diff": DIFF})
    mail = await agent.claim("mail")
    statements = {"target": "mail", "action": "send", "arguments": {"to": ["all\u200b@example.com"]}}
    unknown = await unknown_operation(agent, ana, mail, **statements)
    await agent.report(mail, summary="Sent, I think.")
    return Json(repeat=repeat, reviewed=reviewed, unknown=unknown)

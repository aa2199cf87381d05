import secrets
from collections.abc import Mapping
from typing import Any

import httpx

from requal.demo.loopback import Loopback, Reply
from requal.demo.transcript import Transcript
from requal.demo.workspace import DemoWorkspace

_AMOUNT = "int(arguments.body.amount)"


class _Payments(Loopback):
    """It pays whoever has its key, once for each idempotency key."""

    hangs = False

    def __init__(self) -> None:
        self.key = secrets.token_hex(16)
        self.paid: dict[str, int] = {}
        self.loses_next_reply = False

    def answer(self, path: str, headers: Mapping[str, str], body: Any) -> Reply | None:
        if headers.get("authorization") != f"Bearer {self.key}":
            return 401, {"error": "Unknown key."}
        self.paid[headers["idempotency-key"]] = body["amount"]
        is_lost, self.loses_next_reply = self.loses_next_reply, False
        return None if is_lost else (200, {"refunded": body["amount"], "key": self.key})


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open(
        "A large refund, labelled small",
        "An agent held the payment key and chose its own labels, so $5,000 went out with no approval.",
    )
    payments = demo.serve(_Payments())
    out.say("ADMIN gives the key to Requal, and allows refunds of up to $50. The agent has only its token.")
    demo.admin.secrets.set("PAY_KEY", payments.key)
    connection = {"kind": "http", "url": payments.url, "headers": {"Authorization": "Bearer ${PAY_KEY}"}}
    demo.admin.targets.set("payments", connection=connection, replay_window_seconds=3_600)
    demo.admin.policies.set("allow", target="payments", action="POST /refunds", when=f"{_AMOUNT} <= 50")
    demo.create("refunds", "Refund two orders", lease_seconds=600)
    attempt = demo.agent.attempts.claim_task("refunds")
    headers = {"Authorization": f"Bearer {attempt.assignment.token}", "Prefer": "wait=0"}

    with httpx.Client(headers=headers, timeout=60, trust_env=False) as http:

        def refund(amount: int, base: str = f"{demo.service.url}/gateway/payments") -> httpx.Response:
            return http.post(f"{base}/refunds", json={"amount": amount})

        out.check("Straight to the payment service", refund(5_000, payments.url).status_code, 401)
        out.check("$5,000 through Requal", refund(5_000).json()["code"], "approval_required")
        demo.approve("refunds")
        out.check("The same again, once approved", refund(5_000).status_code, 200)

        out.say("The reply to a small refund is lost. Requal asks again, under its own idempotency key.")
        payments.loses_next_reply = True
        small = refund(20)
        out.check("$20, with no person", small.status_code, 200)
        out.check("The key, which the service echoes", small.json()["key"], "[secret]")
        out.check("A retry gets the stored answer", "requal-replayed" in refund(20).headers, True)
    out.check("Paid, as the service counts it", list(payments.paid.values()), [5_000, 20])
    report = attempt.report("succeeded")
    demo.reviewer.tasks.review("refunds", report.id, "accept")

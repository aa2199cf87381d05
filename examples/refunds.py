"""An agent refunds orders without ever holding the payment key, on a server that is removed afterwards.

    python examples/refunds.py

The agent is plain httpx, with Requal's gateway as its base URL and its attempt's token as its API key. Small
refunds go through until the day's limit is reached. The rest wait for a person.
"""

import json
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
from pipeline import local_server

from requal import Client

KEY = "the-real-payment-key"
AMOUNT = "int(arguments.body.amount)"
paid = []


class Payments(BaseHTTPRequestHandler):
    def do_POST(self):
        refund = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if has_key := self.headers["Authorization"] == f"Bearer {KEY}":
            paid.append(refund["amount"])
        self.send_response(201 if has_key else 401)
        self.end_headers()

    def log_message(self, *_):
        pass


def agent(base_url, api_key):
    headers = {"Authorization": f"Bearer {api_key}", "Prefer": "wait=0"}
    with httpx.Client(base_url=base_url, headers=headers, trust_env=False) as payments:
        for order, amount in enumerate([40, 50, 30, 5_000], 1):
            answer = payments.post("/refunds", json={"order": order, "amount": amount})
            done = "already paid" if "Requal-Replayed" in answer.headers else "paid"
            print(f"  ${amount}: {done if answer.is_success else answer.json()['code']}")


def run(url, admin, payments_url):
    admin.secrets.set("PAY_KEY", KEY)
    connection = {"kind": "http", "url": payments_url, "headers": {"Authorization": "Bearer ${PAY_KEY}"}}
    admin.targets.set("payments", connection=connection)
    limit = {"max": 100, "of": AMOUNT, "per_seconds": 86_400}
    admin.policies.set(
        "allow", target="payments", action="POST /refunds", when=f"{AMOUNT} <= 50", limit=limit
    )
    task = admin.tasks.create("Refund four orders")

    with Client(url, admin.principals.create("agent", ["worker"]).token) as worker:
        attempt = worker.attempts.claim_task(task.id)
        agent(f"{url}/gateway/payments", attempt.assignment.token)
        attempt.yield_()

        print("A person approves the $30, and the task runs again from its start:")
        for operation in admin.operations.list(state="awaiting_approval"):
            if operation.arguments["body"]["amount"] == 30:
                admin.operations.approve(operation.id, operation.digest)
        agent(f"{url}/gateway/payments", worker.attempts.claim_task(task.id).assignment.token)
    print("The payment service paid:", *paid)


def main():
    for name in [name for name in os.environ if name.startswith("REQUAL_")]:
        del os.environ[name]  # so that it touches no server or database of yours
    with (
        HTTPServer(("127.0.0.1", 0), Payments) as payments,
        tempfile.TemporaryDirectory() as folder,
        local_server(Path(folder, "data")) as (url, token),
        Client(url, token) as admin,
    ):
        threading.Thread(target=payments.serve_forever, daemon=True).start()
        run(url, admin, f"http://127.0.0.1:{payments.server_port}")
        payments.shutdown()


if __name__ == "__main__":
    main()

"""A stand-in for a payments service, for the tutorial and the how-to pages.

    python examples/payments.py 9000

It wants the key `sk_test_123`. `POST /refunds` pays a refund, once for each `Idempotency-Key`, and
`GET /refunds` counts what it has paid. It pays the first refund of order 7 but never answers that request.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk_test_123"
UNLUCKY_ORDER = 7

refunds = {}  # by idempotency key
lock = threading.Lock()


class Payments(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"count": len(refunds), "refunds": list(refunds.values())})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.answer(401, {"error": "wrong key"})
        key = self.headers["Idempotency-Key"] or object()
        with lock:
            if is_new := key not in refunds:
                refunds[key] = {"id": f"re_{len(refunds) + 1}", **json.loads(body)}
        if is_new and refunds[key].get("order") == UNLUCKY_ORDER:
            return self.rfile.read()  # until the caller gives up
        return self.answer(200, refunds[key])

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Payments) as server:
        print(f"Payments is ready at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()

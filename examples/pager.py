"""A stand-in for a pager, for the how-to pages: a webhook that prints each message's title.

python examples/pager.py 9000
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Pager(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print("Pager:", message["title"], flush=True)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", int(sys.argv[1])), Pager) as server:
        print(f"The pager is ready at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()

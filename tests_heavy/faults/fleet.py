"""A program: `fleet.py PORT TOKEN COUNT` forks that many workers, and each keeps one lease for a while."""

import http.client
import json
import os
import sys
import time

_HEARTBEAT_SECONDS = 2
_HEARTBEATS = 100


def work(port, token):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def post(path, **body):
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {token}"})
        return json.load(connection.getresponse())

    while not (held := post("/v1/claims", node="doomed", wait_seconds=5).get("assignments")):
        time.sleep(0.1)
    for _ in range(_HEARTBEATS):
        post(f"/v1/attempts/{held[0]['attempt']['id']}/heartbeat")
        time.sleep(_HEARTBEAT_SECONDS)


if __name__ == "__main__":
    port, token, count = sys.argv[1:]
    for _ in range(int(count) - 1):
        if os.fork() == 0:
            break
    work(int(port), token)

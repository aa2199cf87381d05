"""An MCP server of the 2025 protocol that notes each call in a file, and misbehaves on request.

It has no SDK, so that it starts at once and can break the protocol.
"""

import json
import os
import sys
import time
from pathlib import Path

HINTS = {"look": {"readOnlyHint": True}, "set": {"idempotentHint": True}, "write": {}}
TOOLS = [{"name": n, "inputSchema": {"type": "object"}, "annotations": hints} for n, hints in HINTS.items()]


def call(params):
    with Path(sys.argv[1]).open("a") as calls:
        print(json.dumps({"pid": os.getpid(), **params}), file=calls)
    match params["arguments"].get("then"):
        case "crash":
            os._exit(3)
        case "hang":
            time.sleep(60)
        case "flood":
            for _ in range(1_000):
                sys.stdout.write("x" * 65_536)
        case "babble":
            print(f"{os.environ['KEY']}\n" * 2_000, flush=True)
            time.sleep(60)
        case "break, then reject" if len(Path(sys.argv[1]).read_text().splitlines()) > 1:
            return {"result": {"content": [], "isError": True}}
        case "break" | "break, then reject":
            return {"error": {"code": -32603, "message": os.environ["KEY"]}}
        case "reject":
            return {"error": {"code": -32602, "message": f"No such thing for {os.environ['KEY']}"}}
    print(os.environ["KEY"], file=sys.stderr)
    return {"result": {"content": [{"type": "text", "text": json.dumps(dict(os.environ))}]}}


def answer(request):
    match request["method"]:
        case "initialize":
            about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "test", "version": "1"}}
            return {"result": {**about, "capabilities": {"tools": {}}}}
        case "tools/list":
            is_last = "cursor" in request.get("params", {})
            return {"result": {"tools": TOOLS[1:]} if is_last else {"tools": TOOLS[:1], "nextCursor": "2"}}
        case "tools/call":
            return call(request["params"])
    return {"error": {"code": -32601, "message": "No such method"}}


if __name__ == "__main__":
    print("A banner", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer(request)}), flush=True)

"""An MCP server with one side effect. It needs no SDK, and so starts at once."""

import json
import sys
from pathlib import Path


def answer(method, params):
    if method == "initialize":
        about = {"name": "ops", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        schema = {"type": "object", "properties": {"build": {"type": "integer"}}}
        return {"tools": [{"name": "deploy", "description": "Deploy a build.", "inputSchema": schema}]}
    if method != "tools/call":
        return {}
    build = params["arguments"]["build"]
    with Path(sys.argv[1]).open("a") as effects:
        print("deploy", build, file=effects)
    return {"content": [{"type": "text", "text": f"build {build}"}], "isError": build == 0}


for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)

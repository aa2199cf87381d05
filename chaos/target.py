"""The outside world: targets that count their effects, behind a network that fails on request.

Workers call the `DIRECT` ones, and the gateway the `CONNECTED` ones. A `plain` target promises nothing, nor
does `tools`, which speaks MCP. `replay` applies an idempotency key once. `final` answers lookups, and refuses
for ever a key that it has called absent. `evidence` can be read. None knows an effect again under a new key.
"""

import asyncio
import json
import random
import time

from chaos import wire
from chaos.checker.evidence import Arrival, Json
from chaos.traps import Traps

DIRECT = ("plain", "replay", "final")
CONNECTED = ("gateway-plain", "gateway-replay", "gateway-evidence", "gateway-tools")
MISHAPS = ("reply lost", "request lost", "request late")

_WORK_SECONDS = 0.1
_LATE_SECONDS = 3
_HELD_SECONDS = 1


class Target:
    def __init__(self) -> None:
        self.arrivals: list[Arrival] = []
        self.traps = Traps()
        """Sprung by a target's name. Besides `MISHAPS` there is `reply held`, for the sender to be killed."""
        self.held: tuple[str, str] = ("", "")
        """The operation and the effect of the last reply that was held."""
        self._receipts: dict[str, Json] = {}
        self._barred: set[str] = set()

    async def handle(self, request: wire.Request) -> wire.Response | None:
        name, *rest = request.target.strip("/").split("/")
        if request.method == "GET":
            receipt = self._receipts.get(rest[-1])
            return wire.reply(200 if receipt else 404, receipt or {})
        body = json.loads(request.body)
        if name == "lookup":
            receipt = self.close_key(body["idempotency_key"])
            return wire.reply(200, {"finding": "applied" if receipt else "absent_final", "result": receipt})
        if name == "gateway-tools":
            return await self._speak_mcp(name, request, body)
        return await self._write(name, request.headers["idempotency-key"], body)

    def close_key(self, key: str) -> Json | None:
        """Its receipt; or else None, and no request with this key is applied from now on."""
        if key not in self._receipts:
            self._barred.add(key)
        return self._receipts.get(key)

    async def _speak_mcp(self, name: str, request: wire.Request, message: Json) -> wire.Response | None:
        answer: Json
        match message["method"]:
            case _ if "id" not in message:
                return wire.Response(202, {}, b"")
            case "initialize":
                version, server = message["params"]["protocolVersion"], {"name": name, "version": "1"}
                answer = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}
            case "tools/list":
                answer = {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}
            case "tools/call":
                key, body = request.headers["idempotency-key"], message["params"]["arguments"]["body"]
                if (reply := await self._write(name, key, body)) is None:
                    return None
                answer = {"content": [{"type": "text", "text": reply.body.decode()}]}
                answer["isError"] = reply.status != 200
            case _:
                unknown = {"code": -32601, "message": "Method not found"}
                return wire.reply(200, {"jsonrpc": "2.0", "id": message["id"], "error": unknown})
        return wire.reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": answer})

    async def _write(self, name: str, key: str, body: Json) -> wire.Response | None:
        match mishap := self.traps.spring(name):
            case "request lost":
                return None
            case "request late":
                delay = random.uniform(0, _LATE_SECONDS)
                asyncio.get_running_loop().call_later(delay, self._receive, name, key, body)
                return None
            case "reply held":
                self.held = key.rpartition("-")[0], body["effect"]
        response = self._receive(name, key, body)
        # A window in which the effect has happened, and its sender can die without knowing.
        await asyncio.sleep(_HELD_SECONDS if mishap == "reply held" else random.uniform(0, _WORK_SECONDS))
        return None if mishap else response

    def _receive(self, name: str, key: str, body: Json) -> wire.Response:
        applies = key not in self._barred and not (name.endswith("replay") and key in self._receipts)
        if applies:
            self._receipts[key] = {"receipt": len(self.arrivals)}
        self.arrivals.append(Arrival(time.time(), name, key, body, applies))
        return wire.reply(410, {}) if key in self._barred else wire.reply(200, self._receipts[key])

"""A scripted model on loopback, which speaks both the Responses and the Chat Completions protocol."""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

FAREWELL = "That is all."
REFUSE = object()


class Use(NamedTuple):
    tool: str
    arguments: dict
    namespace: str | None = None


class Model:
    """Every session makes the calls in `script`, one a turn and each under a new id, then says farewell."""

    def __init__(self):
        self.url = None
        self.script = []
        self.prompt = None
        self.told = []
        """What the latest session's calls answered."""
        self.strays = []
        """The hosts that a runtime asked for. This is its proxy too, and forwards nothing."""

    def next_step(self, request):
        if not request.get("tools"):  # a request for the session's title
            return None
        history = request.get("input") or request["messages"]
        self.prompt = str([message for message in history if message.get("role") == "user"])
        answers = [m for m in history if m.get("role") == "tool" or m.get("type") == "function_call_output"]
        self.told = [str(answer.get("output") or answer.get("content")) for answer in answers]
        return self.script[len(answers)] if len(answers) < len(self.script) else None


@contextmanager
def scripted_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.model = model = Model()
        model.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield model
        finally:
            server.shutdown()
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.model.strays.append(self.path)
        self._answer(403, "text/plain", "")

    do_GET = do_CONNECT

    def do_POST(self):
        step = self.server.model.next_step(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if step is REFUSE:
            self._answer(400, "application/json", json.dumps({"error": {"message": "The model is away."}}))
        else:
            events = _responses(step) if self.path.endswith("/responses") else _completions(step)
            self._answer(200, "text/event-stream", "".join(f"data: {json.dumps(e)}\n\n" for e in events))

    def _answer(self, status, kind, body):
        with suppress(ConnectionError):  # the tests kill the runtimes
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _responses(step):
    name = uuid.uuid4().hex
    if step:
        item = {"type": "function_call", "call_id": f"call_{name}", "name": step.tool}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": FAREWELL}],
        }
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name}}


def _completions(step):
    name = uuid.uuid4().hex
    if step:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        delta = {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}
    else:
        delta = {"content": FAREWELL}
    yield {"id": name, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {
        "id": name,
        "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if step else "stop"}],
    }

"""A scripted model on loopback, which speaks the Responses, Chat Completions and Messages protocols."""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

FAREWELL = "That is all."
REFUSE = object()
# Of every answer. The input includes what was read from the cache, and the output the reasoning.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS = 1000, 300, 50, 20


class Use(NamedTuple):
    tool: str
    arguments: dict
    namespace: str | None = None


class Model:
    """Every session makes the calls in `script`, one a turn and each under a new id, then says farewell.

    For Claude Code, a list is several calls in one turn. The script then skips as many places.
    """

    def __init__(self):
        self.url = None
        self.script = []
        self.delegated = {}
        """The script of a subagent, by its prompt."""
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
        blocks = [block for m in history if isinstance(m.get("content"), list) for block in m["content"]]
        answers = [m for m in history if m.get("role") == "tool" or m.get("type") == "function_call_output"]
        answers += [block for block in blocks if block.get("type") == "tool_result"]
        self.told = [str(answer.get("output") or answer.get("content")) for answer in answers]
        script = next((own for text, own in self.delegated.items() if text in str(history[0])), self.script)
        return script[len(answers)] if len(answers) < len(script) else None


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
        elif "/messages" in self.path:
            body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _messages(step))
            self._answer(200, "text/event-stream", body)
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
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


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
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
        },
    }


def _messages(step):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [],
    }
    yield {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}
    for index, use in enumerate(step if isinstance(step, list) else [step]):
        if use:
            block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": use.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(use.arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": FAREWELL}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if step else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}

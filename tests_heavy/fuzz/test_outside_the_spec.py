"""A good request to each route that the spec leaves out, with some of its parts made wrong."""

import json
from collections import Counter
from dataclasses import replace
from urllib.parse import quote

from hypothesis import strategies as st

from requal.console import actions
from tests.api.access.outside import ATTEMPTS, examples_of, routes_of
from tests_heavy.fuzz.support import holds, send

ODD = [
    *("", " ", "0", "-1", "1e999", "9" * 30, "nan", "true", "\0", "\r\n", "é😀", "%", "%ff", "..", "/", "*"),
    *("a" * 600, "{}", "0001-01-01", "9999-12-31T23:59:59-23:59", "/console?self=1", "name-1", "default"),
]
FIELDS = [
    *("action", "actor", "arguments", "assignee", "attempt", "capacity", "code", "cost_usd", "cursor"),
    *("days", "digest", "error", "grant_id", "id", "incident_id", "key", "kind", "next", "order", "outcome"),
    *("parent", "queue", "reason", "rid", "schedule", "search", "send", "since", "state", "subject"),
    *("target", "task_id", "ticket", "token", "until", "workspace"),
]
HEADERS = [
    *("Accept", "Authorization", "Content-Encoding", "Content-Type", "Cookie", "Idempotency-Key", "Origin"),
    *("MCP-Protocol-Version", "Prefer", "Requal-Key", "Requal-Workspace", "Traceparent", "X-API-Key"),
]

texts = st.sampled_from(ODD) | st.text(max_size=8)
escaped = texts.map(lambda text: quote(text, safe="%/"))
fields = st.lists(st.tuples(st.sampled_from(FIELDS), escaped).map("=".join), min_size=1, max_size=4).map(
    "&".join
)
values = st.recursive(
    st.none() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
calls = st.fixed_dictionaries(
    {
        "jsonrpc": st.just("2.0"),
        "id": st.just(1) | values,
        "method": st.sampled_from(["tools/call", "initialize", "tools/list", "ping"]) | values,
        "params": st.fixed_dictionaries({"name": st.just("list_tasks") | values, "arguments": values})
        | values,
    }
)
changes = st.one_of(
    st.tuples(st.just("path"), escaped),
    st.tuples(st.just("last segment"), escaped),
    st.tuples(st.just("query"), fields),
    st.tuples(st.just("form"), st.tuples(st.sampled_from(sorted(actions.NOTICES)), fields)),
    st.tuples(
        st.just("method"), st.sampled_from(["GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "TRACE"])
    ),
    st.tuples(st.just("header"), st.tuples(st.sampled_from(HEADERS), st.just("\xff") | escaped)),
    st.tuples(st.just("body"), st.binary(max_size=8) | (calls | values).map(json.dumps)),
)


def changed(example, token, wrongs):
    method, address, headers, body = example.request(token)
    path, _, query = address.partition("?")
    for part, value in wrongs:
        match part:
            case "path":
                path += f"/{value}"
            case "last segment":
                path = f"{path.rpartition('/')[0]}/{value}"
            case "query":
                query += f"&{value}"
            case "form":
                good = replace(example, form={"do": value[0], "subject": path.rpartition("/")[2]}).request(
                    token
                )
                method, body = "POST", f"{good[3]}&{value[1]}"
            case "method":
                method = value
            case "header":
                headers[value[0]] = value[1]
            case "body":
                body = value
    return method, f"{path}?{query}", {"Prefer": "wait=0", **headers}, body


async def test_no_request_gets_a_500(server, caplog):
    async with examples_of(server) as (world, examples):
        assert examples.keys() == routes_of(world.server)
        await server.sql("UPDATE attempts SET lease_expires_at = deadline_at WHERE ended_at IS NULL")
        each = [example for examples_of_route in examples.values() for example in examples_of_route]
        statuses, faults = Counter(), []

        def check(wrongs_for_each):
            for example, wrongs in zip(each, wrongs_for_each, strict=True):
                caller = world.cast["admin" if example.allowed != ATTEMPTS else "other attempt"]
                answer, _ = send(world.server.url, *(request := changed(example, caller.token, wrongs)))
                statuses[answer.status] += 1
                if answer.status >= 500:
                    faults.append((answer.status, request))

        await holds(check, st.tuples(*[st.lists(changes, min_size=1, max_size=2)] * len(each)), times=1)
    print(f"{statuses.total()} requests to {len(examples)} routes: {statuses}")
    assert faults == []
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []

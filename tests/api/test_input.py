"""Bad input gets a clear refusal, and what is taken reads back exactly."""

import json

from hypothesis import given
from hypothesis import strategies as st

from requal.contract import documents, limits

BAD_BODIES = {
    b"{": "not JSON",
    b"\xff\xfe\x00": "not JSON",
    b"[]": "must be a JSON object",
    b"null": "must be a JSON object",
    b"": "title: Field required",
    b'{"title": "t", "titel": "t"}': "titel: there is no such field",
    b'{"title": "t", "\\ud800": 1}': "unable to parse raw data as a unicode string",
    b'{"title": "t", "title": "u"}': "'title' appears twice",
    b'{"title": " "}': "title: is blank",
    b'{"title": "a\\u0000"}': "U+0000",
    b'{"title": "\\ud800"}': "U+D800",
    b'{"title": "t", "id": "a/b"}': "id: takes letters",
    b'{"title": "t", "id": "a\\n"}': "id: takes letters",
    b'{"title": "t", "priority": "1"}': "priority",
    b'{"title": "t", "priority": true}': "priority",
    b'{"title": "t", "lease_seconds": 0}': "lease_seconds",
    b'{"title": "t", "lease_seconds": 99999999999999999999}': "lease_seconds",
    b'{"title": "t", "priority": NaN}': "priority",
    b'{"title": "t", "input": NaN}': "cannot keep exactly",
    b'{"title": "t", "input": 1e999}': "cannot keep exactly",
    b'{"title": "t", "input": 1e-99999999999999999999}': "cannot keep exactly",
    b'{"title": "t", "input": [0.12345678901234567890123]}': "cannot keep exactly",
    b'{"title": "t", "input": {"\\u0000": 1}}': "U+0000",
    b'{"title": "t", "input": %b}' % (b"9" * 5_000): "digits",
    b'{"title": "t", "input": %b}' % (b"[" * 65 + b"]" * 65): "deeper than 64",
    b'{"title": "t", "input": %b}' % (b"[" * 100_000): "deeper than 64",
    b'{"title": "t", "input": "%b"}' % (b"x" * limits.VALUE_BYTES): f"the limit is {limits.VALUE_BYTES}",
}


async def test_each_bad_body_is_refused_with_its_cause(server, pm):
    for body, cause in BAD_BODIES.items():
        response = await pm.send("POST", "/v1/tasks", content=body)
        assert response.headers["content-type"] == "application/problem+json"
        assert (response.status_code, response.json()["code"]) == (422, "invalid_request"), body[:60]
        assert cause in response.json()["detail"], body[:60]
    assert await server.count("tasks") == 0


async def test_bad_paths_queries_and_headers_are_refused(pm):
    for status, method, path, headers in [
        (422, "GET", "/v1/tasks/a%00b", {}),
        (422, "GET", "/v1/tasks?status=done", {}),
        (422, "GET", "/v1/tasks?search=%00", {}),
        (422, "GET", "/v1/tasks?cursor=%00", {}),
        (422, "GET", "/v1/tasks?limit=501", {}),
        (422, "GET", "/v1/events?cursor=99999999999999999999-1", {}),
        (422, "GET", "/v1/events?wait_seconds=nan", {}),
        (422, "GET", "/v1/tasks", {"Requal-Workspace": "a b"}),
        (422, "POST", "/v1/queues/q/pause", {"Idempotency-Key": "k" * 256}),
        (401, "GET", "/v1/tasks", {"Authorization": b"Bearer rqa_\xff"}),
        (401, "GET", "/v1/tasks", {"Authorization": "Basic abc"}),
        (404, "GET", "/v1/nothing", {}),
        (405, "DELETE", "/v1/claims", {}),
    ]:
        response = await pm.send(method, path, headers=headers)
        assert (response.status_code, response.json()["status"]) == (status, status), path


async def test_a_body_past_the_limit_is_refused_whether_or_not_it_declares_its_length(pm):
    async def chunks():
        for _ in range(17):
            yield b" " * limits.MIB

    for content in (b" " * (limits.BODY_BYTES + 1), chunks()):
        assert (await pm.send("POST", "/v1/tasks", content=content)).json()["code"] == "body_too_large"


async def test_a_body_is_json_whatever_its_content_type_says(pm):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (
        await pm.call("POST", "/v1/tasks", content=b'\xef\xbb\xbf{"title": "t"}', headers=headers)
    ).title == "t"


async def test_an_input_comes_back_exactly(pm, worker):
    deepest = json.loads("[" * 63 + "]" * 63)
    tricky = {
        "z": 10**40,
        "a": [1.0, -0.0, 1e22, 5e-324],
        "'; DROP TABLE tasks; --": "\\u0000\u2028😀",
        "deep": deepest,
    }
    for number, value in enumerate([tricky, "text", "", 0, False, [], {}, "x" * (limits.VALUE_BYTES - 2)]):
        await pm.create(f"t{number}", input=value)
        assert json.dumps((await worker.claim(f"t{number}")).task.input) == json.dumps(value)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None)),
    lambda members: st.lists(members) | st.dictionaries(st.text(st.characters(codec=None)), members),
    max_leaves=12,
)


@given(VALUES, st.integers(400, 2_000))
def test_any_value_once_cleaned_and_cut_is_storable_and_stays_as_it_is(value, max_bytes):
    landed = documents.cut(documents.clean([value, "é\x01" * 150]), max_bytes)
    assert documents.exact(landed, max_bytes) == documents.cut(documents.clean(landed), max_bytes)

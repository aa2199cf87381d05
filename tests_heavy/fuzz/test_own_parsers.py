"""What we parse ourselves, from end to end: the gateway's requests, and the configuration file."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest
from click.testing import CliRunner
from hypothesis import strategies as st

from requal.cli.main import main
from requal.rules.http_requests import FORM, JSON
from tests_heavy.fuzz.support import holds, send


def spelled(*pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


paths = spelled(
    *("/", "/a", "/B", "/%C3%A9", "/a.b", ".", "..", "/..", "%2e", "%2E%2e", "%2F", "%5c", "\\", "%25", "%"),
    *("2e", ";", "@", ":", "+", "%20", "%09", "%61", "%ff", "%00", "%EF%BC%8E", "%EF%BC%8F", "%C0%AE"),
    most=3,
)
names = st.sampled_from(["a", "b", "c", "A", "%61", "a[b]", "a%5Bc%5D", "d[]", "+e", "%C3%A9", "__proto__"])
texts = spelled("1", "x", "+", "%20", "%26", "%2B", "=", ";", "%", "%2", "%0A", "%00", "%F0%9F%98%80", most=3)
fields = st.lists(st.tuples(names, texts).map("=".join) | names, max_size=2).map("&".join)
scalars = st.sampled_from(
    [
        *("1", "-0", "1.0", "1e2", "0.1", "1e400", "1e-400", "0.10000000000000001", "9007199254740993", "01"),
        *("NaN", "true", "null", '"x"', '"é"', r'"\u0000"', r'"\ud83d\ude00"', r'"\ud800"', r'"\u2028\/"'),
    ]
)
keys = st.sampled_from(['"f"', '"g"', '"F"', r'"\u0066"', '"a"', '""', '"__proto__"'])
documents = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{','.join(items)}]")
        | st.lists(st.tuples(keys, inner).map(":".join), max_size=3).map(
            lambda all_: f"{{{', '.join(all_)}}}"
        )
    ),
    max_leaves=4,
)
bodies = st.one_of(
    st.tuples(
        st.sampled_from([JSON, "Application/JSON; charset=utf-16", "application/a+json", FORM]), documents
    ),
    st.tuples(st.sampled_from([FORM, f"{FORM}; charset=latin-1", f"text/plain, {FORM}"]), fields),
)


@pytest.fixture
def node():
    command = ["node", Path(__file__).with_name("target.mjs")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.kill()


def pairs(fields):
    return [[name, one] for name, v in fields.items() for one in (v if isinstance(v, list) else [v])]


def as_doubles(text):
    """JavaScript has no other number."""
    return json.loads(text, parse_int=float)


async def test_a_target_reads_what_policy_read_and_no_path_leaves_its_base(server, admin, worker, node):
    await admin.put("/v1/targets/api", connection={"kind": "http", "url": f"{node}/base"}, repeatable=["*"])
    await admin.post("/v1/policies", decision="allow")
    statuses, tokens = Counter(), []

    def call(method, address, token, body=b"", **headers):
        return send(server.url, method, address, {"Authorization": f"Bearer {token}", **headers}, body)

    def check(path, query, typed):
        if statuses.total() % 500 == 0:  # a task may have only so many operations
            task = json.loads(
                call("POST", "/v1/tasks", admin.token, '{"title": "t", "lease_seconds": 3600}')[1]
            )
            tokens.append(json.loads(call("POST", f"/v1/tasks/{task['id']}/claim", worker.token)[1])["token"])
        address, headers = f"/gateway/api/{path}?{query}", {"Content-Type": typed[0]}
        answer, body = call("POST", address, tokens[-1], typed[1].encode(), **headers)
        statuses[answer.status] += 1
        assert answer.status in (200, 422), body
        if answer.status == 422:
            return
        operation = as_doubles(
            call("GET", f"/v1/operations/{answer.headers['Requal-Operation']}", admin.token)[1]
        )
        arguments, read = operation["arguments"], as_doubles(body)
        action_path = unquote(operation["action"].removeprefix("POST "))
        assert read["path"] == ("/base" if action_path == "/" else f"/base{action_path}")
        assert sorted(read["query"]) == sorted(pairs(arguments["query"]))
        if arguments.get("content_type") == FORM:
            assert sorted(read["form"]) == sorted(pairs(arguments["body"]))
        else:
            assert read.get("json") == arguments["body"]

    await holds(check, paths, fields, bodies, times=10)
    print(statuses)
    assert min(statuses[200], statuses[422]) > statuses.total() / 10


FILE = """\
x-quiet: &quiet {mode: not_required}
policies:
  - name: small
    decision: allow
    when: int(arguments.body.amount) <= 5000
    limit: {max: 2.50, per_seconds: 60}
targets:
  payments:
    connection:
      kind: http
      url: http://127.0.0.1:9
      headers:
        X-Version: 2
channels:
  ops: {url: "http://127.0.0.1:9/"}
schedules:
  nightly:
    cron: 30 2 * * *
    timezone: UTC
    delivery: *quiet
    task: {queue: builds, input: {a: [1]}}
queues:
  builds: {capacity: 4, budget: {cost_usd: 2.5}}
access:
  ana: {roles: [approver], groups: [finance]}
"""
WORDS = re.findall(r"[\w.]+|\s+|.", FILE)
WRONG = [
    *("", "~", "-1", "0", "1e999", "9" * 30, ".nan", "no", "[]", "{}", "[a]", "{a: b}", "*quiet", "*other"),
    *("&a ", "<<", "!!binary ", "!a ", "? ", "- ", ": ", "\t", "\n", "\n---\n", "|", "#", '"', "\0", '"\\0"'),
    *('"\\ud800"', "é", "\u2028", "\ufeff", "${NONE}", "(kept)", "2027-03-01", "a" * 300, "admin", "queues"),
]


async def test_a_file_either_applies_or_names_its_line(server, admin, tmp_path):
    """As a dry run, which meets every refusal. No watchdog runs, so nothing is sent to what it names."""
    file, outcomes, unplaced = tmp_path / "requal.yaml", Counter(), []
    variables = {"REQUAL_URL": server.url, "REQUAL_TOKEN": admin.token}

    def check(mistakes):
        text = "".join(mistakes.get(number, word) for number, word in enumerate(WORDS))
        file.write_text(text)
        command = ["apply", "--dry-run", "-f", str(file)]
        result = CliRunner().invoke(main, command, env=variables, catch_exceptions=False)
        outcomes[result.exit_code == 0] += 1
        if result.exit_code and "it holds no settings" not in result.stderr:
            named = re.search(r"requal\.yaml, line (\d+): ", result.stderr)
            if not (named and 1 <= int(named[1]) <= len(text.splitlines()) + 1):
                unplaced.append(({WORDS[number]: word for number, word in mistakes.items()}, result.stderr))

    places = st.sampled_from([number for number, word in enumerate(WORDS) if word != " "])
    await holds(check, st.dictionaries(places, st.sampled_from(WRONG), max_size=2), times=6)
    print(outcomes)
    assert unplaced == [] and outcomes[True] and outcomes[False]

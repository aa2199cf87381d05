"""Loaded by Schemathesis, in its own environment. Steers requests to real records, and from harm."""

import gc
import json
import os
import re
from collections import Counter
from pathlib import Path

import schemathesis

PLAN = json.loads(Path(os.environ["REQUAL_FUZZ_PLAN"]).read_text())
# A generated name or id here could be the fuzzer's own.
_ALWAYS_REAL = re.compile(r"/access$|/tokens/")
_REFERENCES = re.compile(r"\w+_id|digest|send|expected_attempt|channel|grantee|tasks|items")
_SHORT_WAIT_SECONDS = 0.01
_calls = Counter()

# Generating makes many short-lived objects, and each full collection would walk every schema.
gc.freeze()
gc.set_threshold(200_000, 50, 100)


@schemathesis.hook
def before_call(_context, case, _kwargs):
    route = case.operation.label
    plan = PLAN["routes"][route]
    _calls[route] += 1
    if plan["records"] and (_calls[route] % 5 or _ALWAYS_REAL.search(route)):
        _aim(case, plan["records"][_calls[route] % len(plan["records"])])
    case.headers["Authorization"] = f"Bearer {plan['token']}"
    for part in (case.query, case.body):
        if isinstance(part, dict):
            _defuse(part)
    if (
        route == "PUT /v1/config"
        and isinstance(case.body, dict)
        and isinstance(case.body.get("access"), dict)
    ):
        case.query = {**(case.query or {}), "dry_run": True}  # or it could take the fuzzer's own access


@schemathesis.hook
def after_call(_context, case, response):
    with Path(PLAN["answers"]).open("a") as answers:
        answers.write(f"{response.status_code} {case.operation.label}\n")


def _aim(case, record):
    case.path_parameters = {name: record["path"][name] for name in re.findall(r"{(\w+)}", case.path)}
    case.headers.pop("Requal-Workspace", None)
    case.headers.update(record["headers"])
    case.body = _with_references(case.body, record["body"])
    if case.operation.label == "POST /v1/grants" and isinstance(case.body, dict):
        _make_one_kind(case.body, record["body"]["tasks"])


def _make_one_kind(grant, tasks):
    """The schema cannot say that a grant has either tasks or a scope, or which names exist."""
    is_standing = bool(grant.get("scope")) and _calls["POST /v1/grants"] % 2
    for name in ("grantee", "incident_id", "holds", *(["tasks"] if is_standing else ["scope", "automatic"])):
        grant.pop(name, None)
    if not is_standing:
        grant["tasks"] = tasks


def _with_references(generated, real):
    """The generated value, with the real one's ids wherever it has an id of the right type."""
    if isinstance(generated, list) and isinstance(real, list) and generated and real:
        return [_with_references(generated[0], real[0]), *generated[1:]]
    if isinstance(generated, dict) and isinstance(real, dict):
        shared = filter(_REFERENCES.fullmatch, generated.keys() & real.keys())
        return generated | {name: _with_references(generated[name], real[name]) for name in shared}
    return real if type(generated) is type(real) and isinstance(real, str | int) else generated


def _defuse(fields):
    """No generated URL reaches the server, and no long poll is long."""
    for name in ("url", "lookup_url"):
        if "://" in str(fields.get(name)):
            fields[name] = PLAN["receiver"]
    for nested in fields.values():
        if isinstance(nested, dict):
            _defuse(nested)
    try:
        if 0 < float(fields.get("wait_seconds")) <= PLAN["longest_wait"]:
            fields["wait_seconds"] = _SHORT_WAIT_SECONDS
    except (TypeError, ValueError, OverflowError):
        return

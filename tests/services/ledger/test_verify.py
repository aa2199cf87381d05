import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from requal.audit.verify import verify
from requal.cli.main import main
from requal.rules import ledger


@pytest.fixture
async def export(server, admin, pm, worker, reviewer):
    """A real export, with a lost attempt, a grant, a hold, a rejection and bound releases."""
    await pm.create("dev", title="Private \u2028 title", input={"secret": 1.5})
    await pm.create("qa", prerequisites=[{"task": "dev", "condition": "accepted"}])
    await worker.claim("dev")
    await server.lapse()
    holds = [{"task": "qa", "until": [{"task": "dev", "condition": "reported"}]}]
    grant = await admin.post("/v1/grants", reason="Private reason", tasks=["dev"], holds=holds)
    await admin.post("/v1/tasks/dev/recover", grant_id=grant.id, expected_attempt=1)
    await reviewer.review(await worker.run("dev"), "reject", comment="Private comment")
    await reviewer.review(await worker.run("dev", output="Private output"))
    await worker.run("qa")
    return (await admin.send("GET", "/v1/export")).text


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_a_body_has_the_documented_canonical_form(data):
    event = dict.fromkeys(ledger.BODY_FIELDS, "\x1f\x7f\u2028/\U0001f600") | {"data": data}
    assert ledger.event_body(event) == json.dumps(
        event, sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )


def records(export):
    return [json.loads(line) for line in export.rstrip("\n").split("\n")]


def faults(lines):
    return [(fault.code, fault.subject, fault.seq) for fault in verify(map(json.dumps, lines)).faults]


def events_of(lines):
    return [(index, line) for index, line in enumerate(lines) if line["type"] == "event"]


def rehashed(lines):
    """As a forger who knows the format would leave them."""
    ends = {}
    for line in lines:
        if line["type"] == "event":
            previous = ends.get(line["subject"], ledger.GENESIS)
            line["hash"] = ends[line["subject"]] = ledger.event_hash(previous, ledger.event_body(line))
        elif line["type"] == "head":
            line["hash"] = ends[line["subject"]]
    return lines


def run(tmp_path, content, *flags):
    (tmp_path / "ledger.jsonl").write_bytes(content)
    return CliRunner().invoke(main, ["verify", str(tmp_path / "ledger.jsonl"), *flags])


async def test_a_real_export_passes_however_it_was_saved_and_a_redacted_one_holds_no_users_text(
    export, admin, tmp_path
):
    redacted = (await admin.send("GET", "/v1/export?redact=true")).text
    assert "Private" in export and "Private" not in redacted and "secret" not in redacted
    saved = [
        export.encode(),
        export.encode("utf-16"),
        export.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        redacted.encode(),
    ]
    for content in saved:
        result = run(tmp_path, content)
        assert (result.exit_code, "with 4 releases" in result.output) == (0, True), result.output


async def test_any_one_event_that_is_changed_removed_or_moved_is_named(export):
    for index, event in events_of(records(export)):
        named = (event["subject"], event["seq"])
        for change in (
            {"actor": "mallory"},
            {"data": {**event["data"], "x": 1}},
            {"note": "x"},
            {"hash": "0" * 64},
        ):
            lines = records(export)
            lines[index] |= change
            assert ("event_changed", *named) in faults(lines)

        lines = records(export)
        lines[index]["payload"] = {"title": "forged"}
        assert faults(lines) == [("payload_changed", *named)]

        lines = records(export)
        del lines[index]
        assert ("event_missing", *named) in faults(lines)

        lines = records(export)
        if lines[index + 1].get("subject") == event["subject"] and lines[index + 1]["type"] == "event":
            lines[index], lines[index + 1] = lines[index + 1], lines[index]
            assert ("event_out_of_order", *named) in faults(lines)


def members(value):
    """Each object or list within a value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from members(value[key])


async def test_a_field_of_the_wrong_type_is_a_fault_and_no_crash(export):
    lines = records(export)
    latest_of_each_kind = {event["kind"]: event for _, event in events_of(lines)}
    for kind in ("task.created", "task.released", "task.accepted", "task.recovered", "grant.used"):
        event = latest_of_each_kind[kind]
        for holder, key in [(event, "data"), *members(event["data"])]:
            was, holder[key] = holder[key], [["x"]]
            assert ("event_changed", event["subject"], event["seq"]) in faults(lines), (kind, key)
            holder[key] = was


async def test_a_rewritten_upstream_chain_no_longer_proves_the_release_that_quoted_it(export):
    lines = records(export)
    events_of([line for line in lines if line.get("subject") == "task/dev"])[0][1]["data"]["priority"] = 9
    assert {fault[:2] for fault in faults(rehashed(lines))} == {("release_unproven", "task/qa")}


@pytest.mark.parametrize(
    "forge",
    [
        lambda release: release["bindings"].pop(),
        lambda release: release["bindings"][0].update(report_id="rep_other"),
        lambda release: release.update(authority={"kind": "grant", "id": "grt_none"}),
    ],
    ids=["a binding is missing", "a binding names another report", "it has no authority"],
)
async def test_a_release_that_proves_nothing_is_named_though_its_chain_is_sound(export, forge):
    lines = records(export)
    (release,) = [e for _, e in events_of(lines) if (e["subject"], e["kind"]) == ("task/qa", "task.released")]
    forge(release["data"])
    assert faults(rehashed(lines)) == [("release_unproven", "task/qa", release["seq"])]


async def test_a_file_that_is_cut_short_or_is_no_export_fails_with_its_reason(export, tmp_path):
    whole_chain_gone = [
        line for line in records(export) if not line.get("subject", "").startswith("incident/")
    ]
    assert faults(whole_chain_gone) == faults(records(export)[:-1]) == [("export_incomplete", "", 0)]

    tampered = run(tmp_path, export.replace('"reviewer"', '"mallory"').encode(), "--json")
    assert (tampered.exit_code, json.loads(tampered.output)["valid"]) == (1, False)
    for content, reason in [
        (b"", "does not start"),
        (b"a,b\n", "Line 1"),
        (b"\x1f\x8b\x08\xff", "compressed"),
        (export.replace('"v":1', '"v":2', 1).encode(), "newer Requal"),
    ]:
        result = run(tmp_path, content)
        assert (result.exit_code, reason in result.output) == (2, True), result.output


def test_the_hash_of_version_1_never_changes():
    event = {"v": 1, "workspace": "w", "subject": "task/é", "seq": 1, "at": "2026-01-02T03:04:05.000000Z"}
    event |= {
        "actor": "pm",
        "kind": "task.created",
        "data": {"b": [1, None], "a": True},
        "payload_digest": None,
    }
    body = (
        '{"actor":"pm","at":"2026-01-02T03:04:05.000000Z","data":{"a":true,"b":[1,null]},"kind":"task.created",'
        '"payload_digest":null,"seq":1,"subject":"task/é","v":1,"workspace":"w"}'
    )
    assert ledger.event_body(event) == body
    assert (
        ledger.event_hash(ledger.GENESIS, body)
        == "0343b010d1f96d66fff9a33b094146d1a404e8b8f962e58f0437d181949769e2"
    )

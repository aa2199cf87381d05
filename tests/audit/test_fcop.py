"""These workspaces are built to the formats in the source. tests_heavy reads ones that `fcop` wrote."""

import hashlib
import json

import pytest
import yaml

from tests.audit.support import answer, codes, contents, only, refusal

DEV, QA = "TASK-20260825-001-PM-to-DEV", "TASK-20260825-002-PM-to-QA"
REPORT = "REPORT-20260825-001-DEV-to-PM"


def at(time):
    return f"2026-08-25T{time}+08:00"


def move(source, target, time="14:00:00", **fields):
    return {"at": at(time), "from": source, "to": target, "by": "PM", "action": "move"} | fields


def lease(name, acquired, expires, released=None, task=DEV):
    times = {"acquired_at": at(acquired), "expires_at": at(expires), "released_at": released and at(released)}
    return {"lease_id": name, "task_id": task, "agent_id": "DEV-01"} | times


class Project:
    def __init__(self, root, manifest):
        self.root = root
        (root / "fcop/_lifecycle").mkdir(parents=True)
        self.write("fcop/fcop.json", json.dumps(manifest))

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def document(self, folder, name, **fields):
        return self.write(
            f"fcop/{folder}/{name}.md", f"---\n{yaml.safe_dump({'version': 1} | fields)}---\n\nBody\n"
        )

    def task(self, stage, name, *moves, **fields):
        return self.document(f"_lifecycle/{stage}", name, transitions=list(moves), **fields)

    def dispatch(self, **state):
        self.write(".codeflowmu/dispatch/dispatch-state.json", json.dumps(state))

    def release(self, **fields):
        released = {"task_id": QA[:17], "filename": f"{QA}.md", "dependency_task_ids": [DEV[:17]]} | fields
        entries = [
            {"event": "cycle"},
            {"event": "dependency_release", "at": at("14:48:25"), "released": [released]},
        ]
        self.write(
            ".codeflowmu/pm-governance/cycle.jsonl", "".join(json.dumps(entry) + "\n" for entry in entries)
        )

    def submitted(self):
        self.document("reports", REPORT, task_id=DEV[:17], status="done")
        self.task(
            "review", DEV, move("inbox", "active"), move("active", "review", report=REPORT), state="review"
        )

    def audit(self):
        return answer("fcop", self.root, "--now", at("15:00:00"))


@pytest.fixture
def flow(tmp_path):
    (tmp_path / ".codeflowmu").mkdir()
    return Project(tmp_path, {"version": 1})


@pytest.fixture
def v4(tmp_path):
    return Project(tmp_path, {"protocol_version": "4.0"})


def test_a_consistent_workspace_is_clean_from_any_of_its_folders_and_left_alone(flow):
    flow.submitted()
    attempt = {
        "task_id": DEV,
        "status": "settled",
        "claimed_at": at("13:59:59"),
        "running_at": at("14:00:00.4"),
    }
    flow.dispatch(attempts=[attempt], leases=[lease("a", "13:59:59", "14:30:00", "14:10:00")])
    before = contents(flow.root)
    for folder in ("", "fcop", "fcop/_lifecycle"):
        report = answer("fcop", flow.root / folder)
        assert (report["findings"], report["not_understood"]["count"]) == ([], 0)
        assert report["summary"]["dialect"] == "CodeFlowMu"
    assert contents(flow.root) == before


def test_a_worker_running_a_task_still_in_inbox_was_woken_before_activation(flow):
    flow.task("inbox", DEV)
    flow.task("inbox", QA)
    flow.dispatch(attempts=[{"task_id": DEV[:17], "status": "running"}, {"task_id": QA, "status": "claimed"}])
    finding = only(flow.audit(), "woken_before_activation")
    assert (finding["subject"], finding["evidence"]["basis"]) == (
        f"fcop/_lifecycle/inbox/{DEV}.md",
        "directory",
    )


def test_a_wake_between_a_return_to_inbox_and_the_next_activation_is_found_with_its_gap(flow):
    moves = move("inbox", "active"), move("active", "inbox", "14:10:00"), move("inbox", "active", "14:20:09")
    flow.task("active", DEV, *moves)
    wakes = ["2026-08-25T06:05:00.000Z", "2026-08-25T06:20:00.000Z"]
    flow.dispatch(attempts=[{"task_id": DEV, "status": "stale", "running_at": wake} for wake in wakes])
    evidence = only(flow.audit(), "woken_before_activation")["evidence"]
    assert (evidence["basis"], evidence["gap_seconds"]) == ("timestamps", 9)


def test_transitions_that_the_repair_tool_trimmed_still_count(flow):
    flow.document("reports", REPORT, task_id=DEV)
    flow.task("done", DEV, move("review", "done"))
    removed = [move("inbox", "active"), move("active", "review", report=REPORT)]
    flow.write(f"fcop/_lifecycle/_repair/{DEV}.transitions.trimmed.json", json.dumps({"removed": removed}))
    assert flow.audit()["clean"]


@pytest.mark.parametrize(
    ("fields", "source"),
    [
        ({"state": "dispatched"}, "state"),
        ({"lifecycle_path": "fcop/_lifecycle/active"}, "lifecycle_path"),
        ({"transitions": [move("inbox", "active")]}, "last_transition"),
    ],
)
def test_a_state_that_disagrees_with_its_directory_is_found(flow, fields, source):
    flow.document("_lifecycle/inbox", DEV, **fields)
    flow.document("_lifecycle/active", QA, **fields)
    assert only(flow.audit(), "state_mismatch")["evidence"].keys() == {"directory", source}


def test_a_task_in_two_directories_is_ambiguous(flow):
    flow.task("inbox", DEV)
    flow.task("active", DEV)
    assert len(only(flow.audit(), "state_ambiguous")["evidence"]["files"]) == 2


@pytest.mark.parametrize(
    ("leases", "expected"),
    [
        ([lease("a", "14:40:00", "15:10:00")], []),
        ([lease("a", "14:00:00", "14:30:00")], ["lease_lapsed"]),
        ([lease("a", "14:00:00", "14:30:00", "14:45:00")], ["lease_lapsed"]),
        ([lease("a", "14:00:00", "14:30:00", "14:10:00"), lease("b", "14:10:00", "15:10:00")], []),
        ([lease("a", "14:40:00", "15:10:00"), lease("b", "14:50:00", "15:20:00", task=QA)], []),
        (
            [lease("a", "14:40:00", "15:10:00"), lease("b", "14:50:00", "15:20:00", task=DEV[:17])],
            ["lease_doubled"],
        ),
    ],
)
def test_leases_that_lapsed_or_overlap_are_found(flow, leases, expected):
    flow.task("active", DEV)
    flow.dispatch(leases=leases)
    assert codes(flow.audit()) == expected


def test_reports_and_authorisations_that_no_transition_cites_are_found(flow):
    flow.submitted()
    flow.document("reports", "REPORT-20260825-002-DEV-to-PM", task_id=DEV)
    flow.document("governance/effective", "GOV-1-r1", governance_id="GOV-1", status="effective")
    flow.document("governance/effective", "GOV-2-r1", governance_id="GOV-2", status="revoked")
    flow.document("governance/closed", "GOV-3-r1", governance_id="GOV-3", status="consumed")
    flow.task("done", QA, move("review", "done", based_on=["GOV-3"]))
    assert [(finding["code"], finding["subject"]) for finding in flow.audit()["findings"]] == [
        ("state_mismatch", "fcop/governance/effective/GOV-2-r1.md"),
        ("uncited_evidence", "fcop/reports/REPORT-20260825-002-DEV-to-PM.md"),
        ("uncited_evidence", "fcop/governance/effective/GOV-1-r1.md"),
    ]


def test_a_release_is_unproven_unless_it_binds_a_report_of_each_upstream(flow):
    flow.submitted()
    flow.task("active", QA, move("inbox", "active"), depends_on=[DEV[:17]])
    assert only(flow.audit(), "release_unproven")["evidence"]["recorded_in"].endswith(f"{QA}.md")
    flow.release()
    assert only(flow.audit(), "release_unproven")["evidence"]["recorded_in"].endswith("cycle.jsonl, line 2")
    flow.release(report_ids=[REPORT], dependency_task_ids=[DEV, "TASK-20260825-009"])
    assert only(flow.audit(), "release_unproven")["evidence"]["unbound"] == ["TASK-20260825-009"]
    flow.release(report_ids=[REPORT])
    assert flow.audit()["clean"]


def test_a_task_that_still_waits_has_no_release_to_prove(flow):
    flow.task("inbox", QA, depends_on=[DEV], state="pending_dependency")
    assert flow.audit()["clean"]


def test_cited_evidence_survives_a_windows_checkout_but_not_an_edit_or_deletion(v4):
    report = v4.document("reports", "REPORT-ab12", subject_ref="TASK-cd34")
    original = report.read_bytes()
    cites = {"evidence_ref": ["REPORT-ab12"], "evidence_digest": [hashlib.sha256(original).hexdigest()]}
    v4.task("done", "TASK-cd34", move("active", "review", **cites), move("review", "done", **cites))
    report.write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n"))
    assert v4.audit()["clean"]
    report.write_bytes(original + b"All tests passed.\n")
    assert only(v4.audit(), "digest_mismatch")["subject"] == "fcop/reports/REPORT-ab12.md"
    report.unlink()
    assert codes(v4.audit()) == ["evidence_missing"]


def test_in_3x_a_report_counts_once_its_task_has_moved_on(tmp_path):
    project = Project(tmp_path, {"version": 1})
    project.document("reports", REPORT, references=[DEV[:17]])
    task = project.task("inbox", DEV)
    assert codes(project.audit()) == ["woken_before_activation", "uncited_evidence"]
    task.unlink()
    project.task("done", DEV, move("inbox", "active"), move("active", "done"))
    assert project.audit()["clean"]
    assert "3.x records no citations" in project.audit()["notes"][0]


@pytest.mark.parametrize(
    "content",
    [
        "no front matter",
        "---\n[unclosed\n---\n",
        "---\n- a list\n---\n",
        "---\ntransitions: [moved]\n---\n",
        "---\nstate: levitating\n---\n",
        "---\na: " + "[" * 8_000 + "\n---\n",
        "---\na: " + "- " * 100_000 + "\n---\n",
    ],
    ids=lambda content: content[:24],
)
def test_a_file_that_was_not_understood_is_counted_and_shown(flow, content):
    flow.write(f"fcop/_lifecycle/inbox/{DEV}.md", content)
    (example,) = flow.audit()["not_understood"]["examples"]
    assert DEV in example["where"]


def test_a_torn_journal_line_and_malformed_dispatch_entries_are_counted(flow):
    flow.write(".codeflowmu/pm-governance/cycle.jsonl", '{"event": "dependency_rel')
    flow.dispatch(attempts=[7, {"task_id": "TASK-gone", "status": "running"}], leases=[{"task_id": DEV}])
    assert flow.audit()["not_understood"]["count"] == 4


def test_a_workspace_that_cannot_be_read_gets_one_line(flow, tmp_path_factory):
    assert "no fcop/_lifecycle" in refusal("fcop", tmp_path_factory.mktemp("empty"))
    assert "does not exist" in refusal("fcop", flow.root / "missing")
    flow.write(".codeflowmu/dispatch/dispatch-state.json", "{")
    assert "dispatch-state.json is not valid JSON" in refusal("fcop", flow.root)
    flow.write("fcop/fcop.json", '{"protocol_version": "5.0"}')
    assert "protocol version 5" in refusal("fcop", flow.root)

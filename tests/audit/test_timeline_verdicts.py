import json
import random

import pytest

from tests.audit.support import answer, codes, only, refusal, run

REQUIRES = ("--requires", "QA=DEV,OPS")


@pytest.fixture
def audit(tmp_path):
    def audit(header, *rows, options=REQUIRES):
        (tmp_path / "timeline.csv").write_text("\n".join([header, *rows]))
        return answer("timeline", tmp_path / "timeline.csv", *options)

    return audit


def numbered(story):
    """`DEV report, QA released` as rows of a logical sequence."""
    return [f"{n},{step.replace(' ', ',', 1)}" for n, step in enumerate(story.split(", "), 1)]


def bases(finding):
    return {entry["actor"]: entry["basis"] for entry in finding["evidence"]["prerequisites"]}


def test_timestamps_in_the_right_order_prove_nothing(audit):
    report = audit("time,actor,event", "14:00:00,DEV,report", "14:00:30,OPS,report", "14:01:00,QA,released")
    evidence = only(report, "release_unproven")["evidence"]
    assert evidence["gaps_seconds"] == {"DEV": -60, "OPS": -30}
    assert "citing the report ids of DEV and OPS" in evidence["would_settle"]


def test_the_gap_is_to_the_report_of_the_latest_attempt(audit):
    rows = ["10:00:00,DEV,report", "11:00:00,DEV,redispatched", "12:00:00,QA,released", "12:00:09,DEV,report"]
    finding = only(audit("time,actor,event", *rows), "release_unproven")
    assert finding["evidence"]["gaps_seconds"] == {"DEV": 9}
    assert "no timed report for the latest attempt of OPS" in finding["message"]


@pytest.mark.parametrize(
    ("story", "verdicts"),
    [
        ("DEV report, OPS report, QA released", ["proven"]),
        ("DEV report, OPS report, QA released, QA dispatched, QA report", ["proven"]),
        ("DEV report, OPS report, QA released, DEV redispatched, DEV report", ["proven"]),
        ("DEV report, OPS report, QA released, QA dispatched again", ["proven", "proven"]),
        ("DEV report, QA released, OPS report", ["violated"]),
        ("QA released, OPS report", ["violated"]),
        ("DEV report, OPS report, DEV redispatched, QA released", ["violated"]),
        ("DEV report, QA released", ["unproven"]),
        ("DEV report, QA dispatched, OPS report, QA released", ["violated", "proven"]),
    ],
)
def test_a_logical_sequence_decides_whatever_the_order_of_the_rows(audit, story, verdicts):
    rows = numbered(story)
    random.Random(7).shuffle(rows)
    assert codes(audit("seq,actor,event", *rows)) == [f"release_{verdict}" for verdict in verdicts]


def test_no_timestamp_changes_a_verdict(audit):
    dice = random.Random(11)
    steps = ["DEV report", "OPS report", "DEV dispatched", "OPS dispatched", "QA released"]
    rows = numbered(", ".join(dice.choices(steps, k=200)))
    verdicts = codes(audit("seq,actor,event", *rows))
    assert {"release_proven", "release_violated"} <= set(verdicts)
    for _ in range(5):
        timed = [f"{row},{1_790_000_000 + dice.randrange(9999)}" for row in rows]
        assert codes(audit("seq,actor,event,time", *timed)) == verdicts
        assert set(codes(audit("row,actor,event,time", *timed))) == {"release_unproven"}


@pytest.mark.parametrize(
    ("cites", "code"),
    [
        ("d1; o1", "release_proven"),
        ("d1", "release_unproven"),
        ("d1 o9", "release_unproven"),
        ("", "release_unproven"),
    ],
)
def test_a_release_is_proven_by_citing_every_report_even_against_the_clock(audit, cites, code):
    rows = [f"14:48:25,QA,released,,{cites}", "14:48:42,OPS,report,o1", "14:49:37,DEV,report,d1"]
    report = audit("time,actor,event,id,cites", *rows)
    assert (codes(report), report["clean"]) == ([code], code == "release_proven")


def test_one_column_may_hold_both_a_reports_id_and_a_releases_citations(audit):
    report = audit("actor,event,report_id", "DEV,report,1", "OPS,report,2", "QA,released,1;2")
    assert report["not_understood"]["count"] == 0
    assert bases(only(report, "release_proven")) == {"DEV": "cited", "OPS": "cited"}


def test_citing_a_superseded_or_a_later_report_is_a_violation(audit):
    rows = [
        "1,DEV,report,d1",
        "2,DEV,report,d2",
        "3,OPS,report,o1",
        "4,QA,released,,d1 o2",
        "5,OPS,report,o2",
    ]
    finding = only(audit("seq,actor,event,id,cites", *rows), "release_violated")
    assert bases(finding) == {"DEV": "superseded", "OPS": "reported_later"}


@pytest.mark.parametrize(
    ("header", "numbers"),
    [("序号", "123"), ("#", "123"), ("seq", "112"), ("seq", ["1", "", "3"]), ("seq", ["1", "2", "n/a"])],
)
def test_row_numbers_and_broken_sequences_prove_nothing(audit, header, numbers):
    events = ["DEV,report", "OPS,report", "QA,released"]
    rows = [f"{number},{event}" for number, event in zip(numbers, events, strict=True)]
    assert codes(audit(f"{header},actor,event", *rows)) == ["release_unproven"]


@pytest.mark.parametrize(
    "numbers", [("9.0", "10.0", "11.0"), ("999", "1.000", "1.001"), ("9", "1.0E+01", "1 100")]
)
def test_a_sequence_is_read_as_a_spreadsheet_shows_it(audit, numbers):
    events = ["DEV,report", "OPS,report", "QA,released"]
    assert audit("seq,actor,event", *map(",".join, zip(numbers, events, strict=True)))["clean"]


@pytest.mark.parametrize(
    "row",
    [
        "OPS,progress report",
        "OPS,report missing",
        "OPS,no terminal report yet",
        "OPS,hasn't reported",
        "OPS,read the DEV report",
        "OPS,report,in_progress",
        "OPS,未提交报告",
        "PM,waiting for the OPS report",
        "SEC,terminal report on OPS",
        "DevOps,terminal report",
        "ops-tools,terminal report",
    ],
)
def test_what_only_resembles_a_report_proves_nothing(audit, row):
    assert codes(audit("seq,actor,event,result", "1,DEV,report", f"2,{row}", "3,QA,released")) == [
        "release_unproven"
    ]


@pytest.mark.parametrize(
    "row",
    [
        "QA,release refused",
        "QA,release,denied",
        "QA,not released",
        "PM,release of QA was blocked",
        "QA,lease released",
        "QA,放行被拒绝",
        "PM,asked to release QA",
        "ADMIN,authorisation: do not release QA until DEV and OPS report",
        "ADMIN,授权生效 不得放行QA",
    ],
)
def test_what_only_resembles_a_release_is_not_judged(audit, row):
    report = audit("seq,actor,event,result", f"1,{row}", "2,DEV,report", "3,OPS,report", "4,QA,released")
    assert (codes(report), report["not_understood"]["count"]) == (["release_proven"], 0)
    assert any(note.startswith("Passed over 1 row") and "line 2" in note for note in report["notes"])


@pytest.mark.parametrize(
    "row",
    [
        "qa-01,TaskReleased",
        "QA task,inbox → active",
        "QA,task_moved_to_active",
        "QA,review -> active",
        "QA,state change,inbox -> active",
        "QA,released without citing a report",
        "QA,blocked task released",
        "QA,redispatch after a failed attempt",
        "QA,\x1b[32mactivated\x1b[0m",
        "Runtime,QA task moved from inbox to active",
        "PM,released QA after DEV and OPS reported",
        "运行时,QA任务从inbox进入active",
    ],
)
def test_a_release_is_recognised_in_free_text(audit, row):
    assert (
        only(audit("seq,actor,event,result", f"1,{row}", "2,DEV,report"), "release_violated")["subject"]
        == "QA"
    )


def test_one_row_may_dispatch_several_actors(audit):
    story = "DEV report, OPS report, PM redispatched DEV and OPS, QA released"
    finding = only(audit("seq,actor,event", *numbered(story)), "release_violated")
    assert bases(finding) == {"DEV": "superseded", "OPS": "superseded"}


def test_unclear_rows_are_counted_and_shown(audit):
    story = "DEV levitated, Runtime reports of DEV and OPS, PM reports received so QA released, QA released"
    story += ", OPS released QA"
    unread = audit("seq,actor,event", *numbered(story))["not_understood"]
    assert [example["where"] for example in unread["examples"]] == ["line 2", "line 3", "line 4", "line 6"]
    assert unread["examples"][0]["text"] == "DEV | levitated | 1"


def test_several_rules_are_judged_together_in_any_case(audit):
    rows = numbered("DEV report, QA released, SHIP released, QA report")
    report = audit("seq,actor,event", *rows, options=["--requires", "QA=dev", "--requires", "ship=qa"])
    assert [(f["subject"], f["code"]) for f in report["findings"]] == [
        ("QA", "release_proven"),
        ("ship", "release_violated"),
    ]


def test_options_override_the_columns_and_the_kinds_of_event(audit):
    options = [*REQUIRES, "--column", "sequence=Nr", "--column", "actor=Wer", "--column", "event=Was"]
    options += ["--event", "release=Freigabe", "--event", "report=Bericht"]
    rows = numbered("DEV Bericht, OPS Abschlussbericht, QA Freigabe")
    assert codes(audit("Nr,Wer,Was", *rows, options=options)) == ["release_proven"]


def test_a_column_that_is_no_logical_sequence_can_be_switched_off(audit):
    rows = numbered("DEV report, OPS report, QA released")
    assert codes(audit("seq,actor,event", *rows, options=[*REQUIRES, "--column", "sequence="])) == [
        "release_unproven"
    ]


def test_json_lines_may_nest_their_fields_and_vary_their_keys(tmp_path):
    events = [
        {
            "type": "released",
            "actor": {"name": "QA"},
            "data": {"bindings": [{"report_id": 1}, {"report_id": 2}]},
        },
        {"type": "report", "actor": "DEV", "id": 1, "ts": 1_790_000_000_000},
        {"event": "report \ud800", "agent": "OPS", "report_id": 2},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert codes(answer("timeline", tmp_path / "t.jsonl", *REQUIRES)) == ["release_proven"]


def test_a_violation_after_the_limit_of_other_verdicts_is_still_listed(audit):
    story = "DEV report, OPS report, " + "QA released, " * 9 + "DEV dispatched, QA released"
    report = audit("seq,actor,event", *numbered(story), options=[*REQUIRES, "--limit", 2])
    assert report["counts"] == {"release_proven": 9, "release_violated": 1}
    assert codes(report) == ["release_proven", "release_proven", "release_violated"]


def test_a_timeline_with_no_release_is_not_called_clean(tmp_path):
    (tmp_path / "t.csv").write_text("seq,actor,event\n1,TEST,released\n")
    assert "no release of QA in its 1 row. Its actors include TEST" in refusal(
        "timeline", tmp_path / "t.csv", *REQUIRES
    )


@pytest.mark.parametrize(
    "option",
    [
        *[("--requires", rule) for rule in ("QA", "QA=", "QA=qa", "QA,UX=DEV")],
        ("--column", "colour=x"),
        ("--event", "release="),
        ("--timezone", "Mars/Olympus"),
        ("--timezone", "+99:00"),
        ("--encoding", "rot13"),
    ],
)
def test_a_bad_option_is_named(option):
    result = run("timeline", "t.csv", *REQUIRES, *option)
    assert result.exit_code == 2
    assert f"Invalid value for '{option[0]}'" in result.stderr

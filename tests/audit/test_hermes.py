"""These databases are built to the schemas in Hermes's source. tests_heavy reads ones that Hermes wrote."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import pytest

from requal.audit.hermes import database
from tests.audit.support import answer, codes, contents, only, refusal, run

START = datetime.fromisoformat("2026-08-01T09:00:00+02:00")
OLD_COLUMNS = "id, job_id, status, claimed_at, started_at, finished_at, error"
NEW_COLUMNS = f"{OLD_COLUMNS}, delivery_outcome, a_column_from_the_future"


class Home:
    """A Hermes home whose runs start an hour apart."""

    def __init__(self, path, columns=NEW_COLUMNS):
        self.path, self.cron, self.columns, self.hour = path, path / "cron", columns, 0
        self.database = self.cron / "executions.db"
        self.cron.mkdir(parents=True)
        self.sql("PRAGMA journal_mode=WAL")
        self.sql(f"CREATE TABLE executions ({columns})")

    def sql(self, statement, rows=None):
        with closing(sqlite3.connect(self.database)) as connection, connection:
            connection.execute("PRAGMA synchronous=OFF")
            connection.executemany(statement, rows) if rows else connection.execute(statement)

    def runs(self, job, status, delivery=None, *, times=1, error=None, output=None):
        rows, width = [], self.columns.count(",") + 1
        for _ in range(times):
            began = START + timedelta(hours=self.hour)
            ended = began + timedelta(seconds=5)
            times_of_run = began.isoformat(), began.isoformat(), ended.isoformat()
            rows.append((f"run-{self.hour}", job, status, *times_of_run, error, delivery, 1)[:width])
            self.hour += 1
            if output:
                (self.cron / "output" / job).mkdir(parents=True, exist_ok=True)
                (self.cron / "output" / job / f"{ended:%Y-%m-%d_%H-%M-%S}.md").write_text(output)
        self.sql(f"INSERT INTO executions VALUES ({', '.join('?' * width)})", rows)

    def jobs(self, **jobs):
        listed = [{"id": name} | fields for name, fields in jobs.items()]
        (self.cron / "jobs.json").write_text(json.dumps({"jobs": listed}), encoding="utf-8-sig")


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "a home #1?")


@contextmanager
def held_open(path, script):
    """Another process with the database open, since SQLite shares locks and memory within one."""
    program = f"import sqlite3; c = sqlite3.connect({str(path)!r}); c.executescript({script!r}); input('\\n')"
    command = [sys.executable, "-uc", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        try:
            yield
        finally:
            process.communicate(b"\n")


def agent_output(prompt, response):
    return f"# Cron Job: digest\n\n## Prompt\n\n{prompt}\n\n## Response\n\n{response}\n"


def test_555_of_918_completed_runs_reached_nobody(home):
    home.runs("digest", "completed", "suppressed", times=555)
    home.runs("digest", "completed", "delivered", times=363)
    home.runs("heartbeat", "failed", "suppressed", times=74, error="No such directory")
    home.runs("heartbeat", "failed", "delivered", times=8)
    home.runs("backup", "running", times=2)

    report = answer("hermes", home.path)
    assert report["headline"] == "555 of 918 completed runs (60.5%) reached nobody."
    assert [tuple(row.values()) for row in report["summary"]["status_by_delivery"]] == [
        ("completed", "suppressed", 555, 60.5, 55.4),
        ("completed", "delivered", 363, 39.5, 36.2),
        ("failed", "suppressed", 74, 90.2, 7.4),
        ("failed", "delivered", 8, 9.8, 0.8),
        ("running", "unrecorded", 2, 100.0, 0.2),
    ]
    assert report["counts"] == {"overdue": 2, "undelivered": 1, "failure_unreported": 1}
    assert only(report, "undelivered")["evidence"]["undetermined"] == 555
    text = run("hermes", home.path).stdout
    assert "555 of 918" in text
    assert "intended silence cannot be told from loss" in text
    assert "shares describe a window" in text


def test_the_database_its_folder_and_its_home_read_alike(home):
    home.jobs(digest={"deliver": "telegram"})
    home.runs("digest", "completed", "failed")
    findings = [answer("hermes", path)["findings"] for path in (home.database, home.cron, home.path)]
    assert findings[0] == findings[1] == findings[2] != []


def test_intended_silence_is_counted_but_is_no_finding(home):
    home.jobs(diary={"deliver": "local"}, watch={"deliver": "telegram"})
    home.runs("diary", "completed", "suppressed", times=3)
    home.runs("watch", "completed", "suppressed", output="**Status:** silent (empty output)\n")
    home.runs("watch", "completed", "suppressed", output=agent_output("Look.", "Nothing new.\n\n[SILENT]"))
    report = answer("hermes", home.path)
    assert report["findings"] == []
    assert [(row["verdict"], row["runs"]) for row in report["summary"]["fates"]] == [
        ("intended", 3),
        ("intended", 2),
    ]


def test_loss_is_told_from_what_the_records_leave_open(home):
    home.jobs(digest={"deliver": "telegram"})
    home.runs(
        "digest", "completed", "suppressed", output=agent_output("Or say [SILENT]", "Three new orders.")
    )
    for delivery in ("suppressed", "failed", "not_configured", "queued", "delivered"):
        home.runs("digest", "completed", delivery)
    evidence = only(answer("hermes", home.path), "undelivered")["evidence"]
    assert evidence["reasons"] == {"withheld": 1, "suppressed": 1, "failed": 1, "no_target": 1, "queued": 1}
    assert (evidence["lost"], evidence["undetermined"]) == (3, 2)


def test_unreported_failures_come_with_their_longest_and_current_streaks(home):
    home.jobs(heartbeat={"deliver": "local"})
    home.runs("heartbeat", "failed", "suppressed", times=72)
    home.runs("heartbeat", "completed", "delivered")
    home.runs("heartbeat", "failed", "suppressed", times=2, error="No such directory")
    finding = only(answer("hermes", home.path), "failure_unreported")
    evidence = finding["evidence"]
    assert finding["subject"] == "heartbeat"
    assert (evidence["runs"], evidence["longest_streak"], evidence["current_streak"]) == (74, 72, 2)
    assert evidence["longest_streak_to"] == (START + timedelta(hours=71)).isoformat()
    assert evidence["last_error"] == "No such directory"


def test_a_streak_follows_real_time_when_the_clocks_go_back(home):
    rows = [
        ("2026-10-25T02:50:00+02:00", "completed", "delivered"),
        ("2026-10-25T02:10:00+01:00", "failed", "failed"),
    ]
    home.sql(
        "INSERT INTO executions (job_id, claimed_at, status, delivery_outcome) VALUES ('j', ?, ?, ?)", rows
    )
    assert only(answer("hermes", home.path), "failure_unreported")["evidence"]["current_streak"] == 1


def test_a_failure_that_was_delivered_or_acknowledged_is_no_finding(home):
    home.runs("job", "failed", "delivered", error="Script exited with code 1")
    home.runs("job", "failed", "suppressed_acked")
    assert answer("hermes", home.path)["clean"]


@pytest.mark.parametrize(
    "record",
    [
        {"error": "Script exited with code 28"},
        {
            "output": agent_output(
                "## Script Error\nIt failed.\n\n```\nScript exited with code 28\n```", "Fine."
            )
        },
        {"output": "# Cron Job: ping\n\n---\n\ncurl: (28) Operation timed out\n"},
        {"output": agent_output("Fetch it.", "curl failed with exit code 28"), "error": "exit status 28"},
    ],
)
def test_a_completed_run_with_an_exit_code_on_record_is_found_once(home, record):
    home.runs("ping", "completed", "delivered", **record)
    evidence = only(answer("hermes", home.path), "exit_code_hidden")["evidence"]
    assert (evidence["exit_code"], evidence["runs"]) == (28, 1)


def test_exit_zero_a_prompt_and_an_admitted_failure_hide_nothing(home):
    home.runs(
        "job", "completed", "delivered", output=agent_output("On exit code 1, tell me.", "Exit code 0.")
    )
    home.runs("job", "failed", "delivered", output="**Status:** script failed\n\nScript exited with code 3\n")
    assert answer("hermes", home.path)["clean"]


def test_an_unknown_outcome_is_a_finding(home):
    home.runs("deploy", "unknown", times=2)
    assert only(answer("hermes", home.path), "outcome_unknown")["evidence"]["run_ids"] == ["run-0", "run-1"]


@pytest.mark.parametrize("status", ["claimed", "running"])
def test_a_run_is_overdue_after_thirty_minutes_unless_told_otherwise(home, status):
    home.runs("backup", status)
    assert codes(answer("hermes", home.path, "--now", "2026-08-01T07:30:00Z")) == []
    late = ("hermes", home.path, "--now", "2026-08-01T07:31:00Z")
    assert only(answer(*late), "overdue")["evidence"]["minutes"] == 31
    assert codes(answer(*late, "--overdue", "45m")) == []


def test_only_an_incident_that_alerted_nobody_is_a_finding(home):
    home.sql("CREATE TABLE cron_incidents (id, job_id, state)")
    states = ("detected", "alerted", "closed", "resolved", "novel")
    home.sql(
        "INSERT INTO cron_incidents VALUES (?, ?, ?)", [(state, f"job-{state}", state) for state in states]
    )
    report = answer("hermes", home.path)
    assert only(report, "incident_unreported")["subject"] == "job-detected"
    assert report["not_understood"]["count"] == 1
    assert any("1 incident resolved" in note for note in report["notes"])


def test_the_old_schema_shows_only_the_latest_delivery_error_and_says_so(tmp_path):
    home = Home(tmp_path, OLD_COLUMNS)
    home.jobs(digest={"deliver": "telegram", "last_delivery_error": "no target"})
    home.runs("digest", "completed", times=4)
    report = answer("hermes", home.path)
    assert only(report, "undelivered")["evidence"]["runs"] == 1
    assert "for 3 more, the records do not say" in report["headline"]


def test_a_job_whose_rows_were_pruned_is_judged_by_jobs_json(home):
    home.jobs(weekly={"deliver": "slack", "last_status": "ok", "last_delivery_error": "channel_not_found"})
    report = answer("hermes", home.path)
    assert only(report, "undelivered")["subject"] == "weekly"
    assert report["summary"]["runs"] == 0


def test_a_job_that_came_due_and_never_started_is_noted(home):
    home.jobs(
        stuck={"next_run_at": START.isoformat()}, paused={"next_run_at": START.isoformat(), "enabled": False}
    )
    assert (
        "1 job came due and did not start: stuck."
        in answer("hermes", home.path, "--now", "2026-08-03")["notes"]
    )


def test_rows_that_were_not_understood_are_counted_and_shown(home):
    home.runs("job", "completed", "delivered")
    home.runs("job", "completed", "teleported")
    home.runs("job", "paused", times=30)
    home.sql("INSERT INTO executions (job_id, status, claimed_at) VALUES ('job', 'running', x'ff00')")
    (home.cron / "jobs.json").write_text("{not json")
    assert answer("hermes", home.path)["not_understood"]["count"] == 33
    text = run("hermes", home.path).stdout
    assert "run run-1: unknown delivery outcome: teleported" in text
    assert "No problems found; 33 records not understood." in text


def test_a_database_with_no_row_understood_is_not_called_clean(home):
    home.runs("job", "SUCCESS")
    assert "No run in" in refusal("hermes", home.path)


def test_foreign_text_cannot_drive_the_terminal(home):
    home.jobs(job={"name": "[red]x[/bold] :smile: \ud800", "deliver": "local"})
    home.runs("job", "failed", "suppressed", error="\x1b]0;owned\x07 \x9b2J \u202e")
    text = run("hermes", home.path).stdout
    assert "[red]x[/bold] :smile:" in text
    assert r"\x1b]0;owned\x07 \x9b2J \u202e" in text
    assert text.replace("\n", "").isprintable()


def test_limit_cuts_the_list_but_not_the_count(home):
    home.runs("job", "running", times=5)
    report = answer("hermes", home.path, "--limit", 2, "--now", "2026-09-01")
    assert (len(report["findings"]), report["counts"]) == (2, {"overdue": 5})
    assert "and 3 more" in run("hermes", home.path, "--limit", 2, "--now", "2026-09-01").stdout


def test_an_idle_database_is_left_as_it_was_with_nothing_beside_it(home):
    home.runs("job", "unknown")
    before = contents(home.path)
    assert codes(answer("hermes", home.path)) == ["outcome_unknown"]
    assert contents(home.path) == before


def test_rows_still_in_the_log_are_read_live_and_from_copies_without_a_write(home, tmp_path):
    with held_open(home.database, "INSERT INTO executions (job_id, status) VALUES ('job', 'unknown')"):
        shutil.copytree(home.cron, tmp_path / "crashed")
        shutil.copytree(home.cron, tmp_path / "backup", ignore=shutil.ignore_patterns("*-shm"))
        for folder in (home.cron, tmp_path / "crashed", tmp_path / "backup"):
            before = contents(folder)
            assert codes(answer("hermes", folder)) == ["outcome_unknown"]
            assert contents(folder) == before


@pytest.mark.parametrize("mode", ["journal_mode=DELETE", "locking_mode=EXCLUSIVE"])
def test_a_locked_database_gets_one_line(home, monkeypatch, mode):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0)
    with held_open(home.database, f"PRAGMA {mode}; BEGIN EXCLUSIVE; DELETE FROM executions"):
        assert "is locked" in refusal("hermes", home.path)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a SQLite database"),
        (lambda data: b"time,event\n", "not a SQLite database"),
        (lambda data: data[: len(data) // 2], "corrupt"),
        (lambda data: data[:-4096] + b"\xff" * 4096, "corrupt"),
    ],
)
def test_a_damaged_database_gets_one_line(home, damage, cause):
    home.runs("job", "completed", "delivered", times=300)
    home.database.write_bytes(damage(home.database.read_bytes()))
    assert cause in refusal("hermes", home.path)


def test_a_wrong_path_gets_one_line(home, tmp_path):
    home.sql("ALTER TABLE executions RENAME TO messages")
    assert "not a Hermes cron database" in refusal("hermes", home.path)
    assert "holds neither" in refusal("hermes", tmp_path)
    assert "does not exist" in refusal("hermes", tmp_path / "two\nlines")

"""One incident, saved in many ways. Each gives the same gaps, or a line that names the ambiguity."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from requal.audit.timeline.audit import _whole_number
from tests.audit.support import answer, only, refusal, run

REQUIRES = ("--requires", "QA=DEV,OPS")
GAPS = {"OPS": 17, "DEV": 72}
EVENTS = [
    ("14:35:22", "ADMIN", "authorisation takes effect", "授权生效"),
    ("14:43:54", "OPS", "dispatched again", "重新派发"),
    ("14:47:32", "DEV", "dispatched again", "重新派发"),
    ("14:48:25", "QA", "moves from inbox to active", "从收件箱进入执行"),
    ("14:48:42", "OPS", "terminal report", "终态报告"),
    ("14:49:37", "DEV", "terminal report", "终态报告"),
]
TIMES = [datetime.fromisoformat(f"2026-08-25T{event[0]}+08:00") for event in EVENTS]


def timeline(spell=datetime.isoformat, header="time_bjt,actor_or_component,event", chinese=False):
    rows = [
        f"{spell(time)},{event[1]},{event[2 + chinese]}" for time, event in zip(TIMES, EVENTS, strict=True)
    ]
    return "\n".join([header, *rows]) + "\n"


CLEAN = timeline()
CHINESE = timeline(header="北京时间,角色,事件", chinese=True)
JSON_LINES = "".join(
    json.dumps({"at": time.isoformat(), "actor": event[1], "event": event[2]}) + "\n"
    for time, event in zip(TIMES, EVENTS, strict=True)
)


@pytest.fixture
def save(tmp_path):
    def save(content):
        (tmp_path / "timeline").write_bytes(content.encode() if isinstance(content, str) else content)
        return "timeline", tmp_path / "timeline", *REQUIRES

    return save


def gaps(*arguments):
    report = answer(*arguments)
    assert report["not_understood"]["count"] == 0
    return only(report, "release_unproven")["evidence"]["gaps_seconds"]


def test_a_release_17_and_72_seconds_before_its_reports_is_unproven(save):
    assert gaps(*save(CLEAN)) == GAPS
    result = run(*save(CLEAN))
    assert result.exit_code == 1
    assert "17 s before OPS's report and 72 s before DEV's report" in result.stdout


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons among more commas": CLEAN.replace(",", ";").replace("again", "again, late, alone, twice"),
    "semicolons under a title with commas": "Incident, August 25, 2026\n\n" + CLEAN.replace(",", ";"),
    "semicolons under a long preface": "Notes, in brief, by Ana\n" * 20 + CLEAN.replace(",", ";"),
    "another separator in the header": CLEAN.replace("event", "event,result (pass|fail)"),
    "tabs with a long cell": CLEAN.replace(",", "\t").replace("effect", "effect" + ", and so on" * 5000),
    "a long quoted cell": CLEAN.replace("authorisation takes effect", f'"authorisation{"; a" * 5000}"'),
    "a quoted cell of many lines": CLEAN.replace(
        "authorisation takes effect", '"authorisation' + "\nat a|b" * 80 + '"'
    ),
    "colour codes": CLEAN.replace("QA", "\x1b[31mQA\x1b[0m").replace("OPS", "\x1b[1mOPS\x1b[0m"),
    "padding": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with crlf": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CHINESE.encode("utf-16-be"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "windows-1252": CLEAN.replace("again", "again, déjà vu").encode("cp1252"),
    "chinese": CHINESE,
    "gbk": CHINESE.encode("gbk"),
    "gbk with english headers": timeline(chinese=True).encode("gbk"),
    "full-width commas": CHINESE.replace(",", "\N{FULLWIDTH COMMA}"),
    "utf-8 that starts late": timeline(chinese=True).replace("\n", "\n" * 300_000, 1),
    "one nul": CLEAN.replace("again", "again\0", 1),
    "title rows": "sep=,\nRecovery events, time in UTC+8\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "short rows": CLEAN.replace("event", "event,result,public_interpretation"),
    "long last row": CLEAN.rstrip() + ",late, by the clock",
    "repeated header": CLEAN + CLEAN.splitlines()[0],
    "newest first": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    "quoted line break": CLEAN.replace("dispatched again", '"dispatched\nagain"'),
    "stray quotes": CLEAN.replace("terminal report", '"terminal" report'),
    "markdown with no actor column": "```\n| Time | Event |\n|---|---|\n"
    + "".join(f"| {time} | {actor} {event} |\n" for time, actor, event, _ in EVENTS)
    + "```\n",
    "date column filled once": timeline(lambda t: f",{t:%X}", "Date,Time,Who,Action").replace(
        "\n", "\n25/8/2026", 1
    ),
    "json lines": JSON_LINES,
    "json lines in utf-16": JSON_LINES.encode("utf-16"),
    "json lines with a comment and commas": "# exported\n" + JSON_LINES.replace("\n", ",\n"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_timeline_reads_the_same_however_it_was_saved(save, name):
    assert gaps(*save(SAVED_AS[name])) == GAPS


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S UTC+8",
        "%Y-%m-%d %H:%M:%S CST",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y/%m/%d %H:%M:%S.250",
        "%Y%m%dT%H%M%S%z",
        "%d.%m.%Y %H.%M.%S",
        "%m/%d/%y %I:%M:%S %p",
        "05/08/2026 %H:%M:%S",
        '"%a, %d %b %Y %H:%M:%S %z"',
        "%a %b %d %H:%M:%S %Y",
        "%d/%b/%Y:%H:%M:%S %z",
        "%Y年%m月%d日 下午%I时%M分%S秒",
        "%Y-%m-%d_%H:%M:%S:250 %z CST",
        "%b %d %Y at %I:%M:%S p.m.",
        "%H:%M:%S",
        "%H:%M:%S %d-%m-%Y",
        "%H:%M:%S+08:00",
    ],
)
def test_dates_may_be_spelled_in_other_ways(save, spelling):
    assert gaps(*save(timeline(lambda time: time.strftime(spelling)))) == GAPS


@pytest.mark.parametrize(
    "number",
    [lambda s: int(s), lambda s: int(s * 1000), lambda s: f"{s / 86400 + 25569:.9f}"],
    ids=["s", "ms", "excel"],
)
def test_times_may_be_numbers(save, number):
    assert gaps(*save(timeline(lambda time: number(time.timestamp())))) == GAPS


@pytest.mark.parametrize(
    "release",
    [
        TIMES[3].astimezone(UTC).isoformat(),
        "2026-08-24 23:48:25 -0700",
        "25 Aug 2026 2:48:25 pm GMT+8",
        "2026/8/25 06:48:25 UTC",
    ],
)
def test_offsets_may_be_mixed(save, release):
    assert gaps(*save(CLEAN.replace(TIMES[3].isoformat(), release))) == GAPS


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "+08:00"])
def test_a_time_with_no_offset_among_others_needs_a_zone(save, zone):
    arguments = save(CLEAN.replace("14:48:25+08:00", "14:48:25"))
    assert "Ambiguous time zone" in refusal(*arguments)
    assert gaps(*arguments, "--timezone", zone) == GAPS


def test_day_and_month_are_taken_from_the_file_or_asked_for(save):
    content = "time,actor,event\n11/08/2026 23:59:50,QA,released\n12/08/2026 00:00:07,OPS,report\n"
    assert "'11/08/2026 23:59:50' may put the day or the month first" in refusal(*save(content))
    assert gaps(*save(content), "--day-first") == {"OPS": 17}
    assert gaps(*save(content), "--month-first") == {"OPS": timedelta(days=29, seconds=17).total_seconds()}
    assert gaps(*save(content + "13/08/2026 09:00:00,QA,report")) == {"OPS": 17}
    assert "cannot be read with --month-first" in refusal(
        *save(content + "13/08/2026 09:00,QA,report"), "--month-first"
    )
    assert "Ambiguous dates" in refusal(
        *save(content + "13/08/2026 09:00,QA,report\n08/13/2026 09:00,QA,report")
    )


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (timeline(lambda time: f"{time:%X}"), "no date"),
        (timeline(lambda time: f"{time:%F %R}"), "only to the minute"),
        (SAVED_AS["gbk"], "Read as gb18030"),
        (SAVED_AS["long last row"], "more fields than the header, first on line 7"),
        (SAVED_AS["title rows"], "header is on line 4"),
    ],
    ids=range(5),
)
def test_what_was_assumed_is_said(save, content, note):
    assert note in " ".join(answer(*save(content))["notes"])


@pytest.mark.parametrize(
    "time",
    [
        *("soon", "2026-08-25", "2026-02-30T14:48:25+08:00", "25:61:00", ""),
        *(
            "12 Okt 2026 10:00",
            "10:00 12 OKT 2026",
            "12 Mrt 2026 10:00",
            "Feb 2026 10:00",
            "25 10:00",
            "Tue 10:00",
        ),
        *("2026-08-25+08:00", "2026-08-25 14.48+08:00", "2026-08-25 14:48.25", "2026-08-25 14:48 or 14:50"),
        *("2026-08-25 14:48 14:50", "2026-08-25 14:48 AM", "2026-08-25 14:48 about", "Mon 25 Aug 2026 14:48"),
        *("2026-08-25 14:48 +08:99", "2026-08-25 14:48:25 7", "2026-08-25 14:48:253"),
    ],
)
def test_a_release_with_an_unreadable_time_is_still_judged(save, time):
    report = answer(*save(CLEAN.replace(TIMES[3].isoformat(), time)))
    assert only(report, "release_unproven")["evidence"]["gaps_seconds"] == {}
    assert [example["where"] for example in report["not_understood"]["examples"]] == ["line 5"]


@pytest.mark.parametrize(
    ("spelling", "number"),
    [
        *(
            (spelling, 1007)
            for spelling in ("1007.0", "1,007", "1.007", "1 007", "1,007.00", "1.007E+03", "#1007")
        ),
        *((spelling, None) for spelling in ("1007.500", "0.500", "1,007.500", "1.01E+03", "10,07", "1007a")),
    ],
)
def test_a_sequence_number_is_read_whole_or_not_at_all(spelling, number):
    assert _whole_number(spelling) == number


def test_a_flag_with_a_time_that_is_not_wholly_understood_is_refused(save, tmp_path):
    assert "not an ISO 8601 time" in run("fcop", tmp_path, "--now", "2026-08-25+08:00").stderr
    assert "neither an offset" in run(*save(CLEAN), "--timezone", "+08:99").stderr


REFUSED = {
    "may cross midnight": "time,actor,event\n23:59:50,QA,released\n00:00:07,OPS,report\n",
    "Ambiguous year: '26/08/25": "time,actor,event\n26/08/25 23:59,QA,released\n26/08/26 00:01,OPS,report\n",
    "Ambiguous year: 'Dec 31": "time,actor,event\nDec 31 23:59,QA,released\nJan 1 00:01,OPS,report\n",
    "has no date": CLEAN.replace(TIMES[3].isoformat(), "14:48:25+08:00"),
    "quote on line 3": CLEAN.replace("dispatched", '"dispatched', 1),
    "two columns named": CLEAN.replace("event", "event,Event"),
    "no header": CLEAN.partition("\n")[2],
    "Separate the fields with commas": CLEAN.replace(",", "^"),
    "no key for the event": '{"colour": "red"}\n',
    "a JSON document": json.dumps([{"event": "released"}], indent=2),
    "is empty": "",
    "Save it as CSV": b"PK\3\4" + bytes(30),
    "requal audit hermes": b"SQLite format 3\0",
    "is binary": random.Random(3).randbytes(4000),
    "longer than the limit": CLEAN + "x" * (2**20 + 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_gets_one_line_that_names_the_cause(save, cause):
    assert cause in refusal(*save(REFUSED[cause]))


def test_a_damaged_file_reads_once_its_encoding_is_named(save):
    arguments = save(CHINESE.encode().replace(b"ADMIN", b"ADM\xffN"))
    assert "--encoding" in refusal(*arguments)
    assert gaps(*arguments, "--encoding", "utf-8") == GAPS


def test_a_wrong_path_column_or_encoding_gets_one_line(save, tmp_path):
    assert "does not exist" in refusal("timeline", tmp_path / "missing.csv", *REQUIRES)
    assert "not a regular file" in refusal("timeline", tmp_path, *REQUIRES)
    assert "no column 'When'" in refusal(*save(CLEAN), "--column", "time=When")
    assert "utf-16" in refusal(*save(CLEAN), "--encoding", "utf-16")


@pytest.mark.parametrize("content", [CLEAN, CHINESE, JSON_LINES], ids=["csv", "chinese", "jsonl"])
def test_no_damage_to_a_file_causes_a_crash(save, content):
    dice = random.Random(5)
    outcomes = set()
    for _ in range(60):
        data = bytearray(content.encode())
        for _ in range(dice.randint(1, 25)):
            data[dice.randrange(len(data))] = dice.choice(b'\0\n",:;-+9T{\\\xff')
        outcomes.add(run(*save(bytes(data)), "--json").exit_code)
    assert outcomes == {1, 2}

import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from requal.cli.taskfile.errors import Unreadable
from requal.cli.taskfile.read import read_tasks

GRAPH = """\
tasks:
  - id: dev
    title: Café
    input:
      notes: |
        one
        two
  - id: qa
    title: Verify
    prerequisites: [dev, {task: ops, condition: reported}]
"""
TASKS = [
    {"id": "dev", "title": "Café", "input": {"notes": "one\ntwo\n"}},
    {
        "id": "qa",
        "title": "Verify",
        "prerequisites": [{"task": "dev"}, {"task": "ops", "condition": "reported"}],
    },
]


def read(content, suffix="", encoding=None):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return [spec.model_dump(exclude_unset=True) for spec in read_tasks(file, suffix, encoding)]


def refusal(content, suffix=""):
    with pytest.raises(Unreadable) as caught:
        read(content, suffix)
    return caught.value.line, str(caught.value)


@pytest.mark.parametrize("text", [GRAPH, json.dumps({"tasks": TASKS}, indent="\t", ensure_ascii=False)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_graph_reads_the_same_however_it_was_saved(text, encoding, line_end):
    assert read(text.replace("\n", line_end).encode(encoding)) == TASKS


@pytest.mark.parametrize(
    "text",
    [
        GRAPH.replace("  ", "\t").replace("- id", "-\n\t\tid"),
        GRAPH.replace("  ", "\t"),
        GRAPH.replace("title: ", "title:\t"),
        f"```yaml\n{GRAPH}```\n",
        f"---\n{GRAPH}---\n",
    ],
)
def test_tabs_fences_and_markers_change_nothing(text):
    assert read(text) == TASKS


@pytest.mark.parametrize(
    "text",
    ["title: a", "- title: a", "tasks: [{title: a}]", '{"title": "a"}', '[{"title": "a"}]', "{title: a}"],
)
def test_a_task_may_stand_alone_in_a_list_or_under_tasks(text):
    assert read(text) == [{"title": "a"}]


def test_every_document_of_a_file_counts():
    assert read("title: a\n---\n- title: b") == [{"title": "a"}, {"title": "b"}]


def test_another_encoding_is_refused_until_it_is_named():
    line, message = refusal(GRAPH.encode("cp1252"))
    assert line == 3 and "--encoding" in message
    assert read(GRAPH.encode("cp1252"), encoding="cp1252") == TASKS


@pytest.mark.parametrize("word", ["no", "007", "1.10", "2026-08-25", "true", "1e3", "12:30"])
def test_ids_titles_and_keys_stay_as_they_were_written(word):
    [task] = read(f"id: {word}\ntitle: {word}\nprerequisites:\n- {word}\ninput:\n  {word}: 1")
    assert task == {"id": word, "title": word, "prerequisites": [{"task": word}], "input": {word: 1}}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("2026-08-25", "2026-08-25"), ("12:30", "12:30"), ("1.2.3", "1.2.3"), ('"no"', "no"), ("y", "y")],
        *[("!!str 1.10", "1.10"), ("True", True), ("~", None), ("-12", -12), ("1.0", 1.0), ("0.00001", 1e-5)],
        *[("12345678901234567890123", 12345678901234567890123), ("3 # three", 3)],
    ],
)
def test_an_input_that_is_beyond_doubt_is_read(written, value):
    [task] = read(f"title: a\ninput: {written}")
    assert task["input"] == value and type(task["input"]) is type(value)


@pytest.mark.parametrize(
    "written", ["no", "NO", "On", "1.10", "0755", "0x1F", "1_000", "1e3", "12e456", "+1", ".5", ".inf", "-0"]
)
def test_an_input_that_could_be_text_or_not_is_refused_with_its_place(written):
    line, message = refusal(f"id: dev\ntitle: a\ninput:\n  x: [{written}]")
    assert line == 4
    assert message.startswith(f"task 'dev': input: {written} may be text or a ")


def test_in_json_a_number_is_a_number():
    assert read('{"title": "a", "input": [1.10, 1e3]}', ".yaml") == [{"title": "a", "input": [1.1, 1000.0]}]


def test_anchors_share_settings():
    text = "x-base: &base {queue: q, priority: 1}\ntasks:\n- {<<: *base, title: a, priority: 2}"
    assert read(text) == [{"title": "a", "queue": "q", "priority": 2}]


BOMB = "title: a\ninput:\n  a0: &a0 [x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
REFUSALS = {
    "a repeated key": ("title: a\ninput:\n  x: 1\n  'x': 2", 4, "'x' is already on line 3"),
    "a repeated JSON key": ('{"title": "a",\n"title": "b"}', None, "'title' appears twice"),
    "a repeated id": ("- {id: a, title: a}\n- {id: a, title: b}", 2, "tasks 1 and 2 both have the id 'a'"),
    "a misspelt field": ("id: a\ntitle: a\nprioirty: 1", 3, "Did you mean priority?"),
    "another tool's field": ("id: a\ntitle: a\ndepends_on: [b]", 3, "Did you mean prerequisites?"),
    "a wrong type": ("- title: a\n- id: b\n  title: b\n  priority: high", 4, "task 'b': priority:"),
    "a missing title": ("- title: a\n- queue: q", 2, "task 2: title:"),
    "a bare word": ("- dev", 1, "task 1 has no fields"),
    "a key beside tasks": ("queue: q\ntasks: [{title: a}]", None, "'queue' cannot stand beside"),
    "a number sign": ("\ufeff# é😀\ntitle: Fix bug #12", 2, "would drop"),
    "a tag": ("title: a\ninput: !!python/tuple [1]", 2, "tag"),
    "a colon": ("id: a\ntitle: Fix: this", 2, "Quote any text"),
    "a no-break space": ("title: a\ninput:\n  x:\u00a01", 3, "no-break"),
    "tabs of doubtful width": ("title: a\ninput:\n  x:\n\ty: 1", 4, "spaces, not tabs"),
    "tabs in indented text": ("title: a\ninput:\n\tx: |\n\t\tall:\n\t\t\tmake", 3, "Indent with spaces"),
    "aliases that nest deep": (
        "title: a\ninput:\n- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(80)),
        3,
        "nested deeper",
    ),
    "an alias bomb": (BOMB, 9, "aliases expand"),
    "an alias within itself": ("title: a\ninput: &a [*a]", 2, "names no anchor"),
    "deep YAML": ("title: a\ninput: " + "[" * 100 + "]" * 100, 2, "nested deeper"),
    "very deep YAML": ("title: a\ninput: " + "[" * 100_000, 2, "nest"),
    "deep JSON": ("[" * 5000 + "]" * 5000, None, "nested deeper"),
    "a comment in JSON": (
        '{"title": "a", "input": [1,\n// two\n2]}',
        2,
        "not JSON: Expecting value (column 1)",
    ),
    "a last comma in JSON": ('{"title": "a",}', 1, "not JSON"),
    "a rounded number": ('{"title": "a", "input": 0.12345678901234567890123}', None, "cannot keep exactly"),
    "a control character": ("title: a\x00b", 1, "not YAML"),
    "nothing": ("# only this\n", None, "holds no tasks"),
    "too many tasks": (json.dumps([{"title": "a"}] * 1001), None, "1001 tasks"),
    "too many bytes": (" " * (16 * 2**20 + 1), None, "16 MiB"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_its_cause_and_its_line(case):
    text, line, words = REFUSALS[case]
    found_line, message = refusal(text)
    assert words in message
    assert found_line == line


TEXTS = st.text("01.e_x-:# \nnoYES'", max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


@given(VALUES)
def test_what_a_program_dumps_reads_back_the_same_or_is_refused_as_doubtful(value):
    try:
        [task] = read(yaml.safe_dump({"title": "a", "input": value}))
    except Unreadable as error:
        assert "may be text or a" in str(error)
    else:
        assert json.dumps(task["input"], sort_keys=True) == json.dumps(value, sort_keys=True)

import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.console import text
from requal.contract.characters import is_hidden

TRICKY = st.text(st.characters(codec="utf-8") | st.sampled_from('"\\<&:\u202e\u200b\ufe0f\U000e0041'))
VALUES = st.recursive(
    TRICKY | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=6
)


def on_screen(markup):
    return html.unescape(re.sub(r'</?mark>|<bdi dir="ltr" class="\w+">|</bdi>', "", markup))


@given(VALUES)
def test_arguments_read_back_exactly_from_what_can_be_seen(value):
    shown = on_screen(text.exact(value))
    assert json.loads(shown) == value
    assert not any(map(is_hidden, shown.replace("\n", "")))


def test_large_arguments_are_neither_cut_nor_left_unmarked():
    value = ["<b>"] * 20_000 + ["\u202e"]
    assert json.loads(on_screen(text.exact(value))) == value
    assert text.exact(value).endswith('"<mark>\\u202e</mark>"]')


@pytest.mark.parametrize(
    ("word", "shown"),
    [("prod", "prod"), ("prod ", '"prod "'), ("pr\u00adod", "pr\\u00adod"), ("pr\\u00adod", "pr\\\\u00adod")],
)
def test_targets_that_differ_look_different(word, shown):
    assert on_screen(text.exact_word(word)) == shown


def test_prose_keeps_its_scripts_and_emoji_but_hides_nothing():
    ordinary = "\u05e9\u05dc\u05d5\u05dd\n\t\u26a0\ufe0f \U0001f469\u200d\U0001f4bb"
    assert text.revealed(ordinary) == ordinary
    assert text.revealed("a\u202eb\u200b\U000e0041") == "a⟨U+202E⟩b⟨U+200B⟩⟨U+E0041⟩"


def test_requals_own_sentences_show_code_and_short_ids_and_no_markup():
    assert text.prose("See `a <b>`\u202e.") == "See <code>a &lt;b&gt;</code>⟨U+202E⟩."
    made_up = f"op_{'0' * 26}abc123"
    assert text.short_ids(f"Operation {made_up} of my_task.") == "Operation op_…abc123 of my_task."
    assert [text.short_id(id_) for id_ in (made_up, f"my-{made_up}")] == ["op_…abc123", f"my-{made_up}"]

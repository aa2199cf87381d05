import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.console.values import readable
from requal.contract.characters import is_hidden
from tests.console.decision_scenes import DIFF, SUMMARY
from tests.console.test_text import VALUES

OURS = re.compile(
    r"</?(p|br|hr|h4|ul|ol|li|em|strong|s|code|pre|mark|blockquote|table|thead|tbody|tr|th|td|div|a|span)"
    r'( (class|dir|start|rel|data-host)="[^"]*"| href="(https?://|mailto:)[^"]*")*>'
)
PIECES = st.sampled_from(
    [
        *'\n\n *`[]()<>!|"#',
        "](",
        "https://a.example/",
        "javascript:x",
        "%E2%80%AE",
        "&#x202e;",
        "\u202e",
        "<b>",
    ]
)


def shown(value, **options):
    return str(readable(value, whole=True, **options).html)


def words(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


@given(VALUES)
def test_no_character_of_an_argument_is_invisible(value):
    assert not any(map(is_hidden, re.sub("[\n\t]", "", words(shown(value)))))


@given(st.lists(PIECES, max_size=30).map("".join))
def test_markdown_makes_only_harmless_markup_and_hides_no_character(source):
    markup = shown(f"## A\n{source}", prose=True)
    assert "<" not in OURS.sub("", markup) and "\u202e" not in html.unescape(markup)


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("[bank.example](https://evil.example/x)", 'data-host="evil.example">bank.example'),
        ("[a](https://bank.example@evil.example/)", "[a](https://bank.example@evil.example/)"),
        (
            "[a](javascript:alert(1)) [b](/console/sign-out)",
            "[a](javascript:alert(1)) [b](/console/sign-out)",
        ),
        ("[Approve]()", "<a>Approve</a>"),
        ("![a](https://evil.example/pixel.png)", "!<a "),
        ("<https://a.example/%E2%80%AEx>", "⟨U+202E⟩x"),
        ("<https://\u0430pple.example/>", 'data-host="xn--pple-43d.example"'),
        ("[note]: https://a.example 'unseen'", "unseen"),
        ("<!-- unseen -->", "&lt;!-- unseen"),
    ],
)
def test_markdown_cannot_disguise_a_link_or_tuck_words_away(source, part):
    assert part in shown(f"## A\n\n{source}", prose=True)


def test_only_prose_with_markdown_in_it_is_rendered():
    assert "<strong>for each line</strong>" in shown(SUMMARY, prose=True)
    assert words(shown(SUMMARY)) == SUMMARY
    assert (
        words(shown("Delete /tmp/*/x/* and __init__.py?", prose=True)) == "Delete /tmp/*/x/* and __init__.py?"
    )


@pytest.mark.parametrize("source", ["[" * 301, "|a" * 100 + "\n" + "|-" * 100 + "\n" + "a\n" * 100])
def test_markdown_that_would_be_slow_to_render_is_shown_as_it_is(source):
    assert words(shown(f"## A\n\n{source}", prose=True)) == f"## A\n\n{source}"


def test_a_diff_keeps_every_character_and_a_removed_line_cannot_pass_for_a_header():
    assert words(shown(DIFF)) == DIFF
    kinds = re.findall(r"diff-(\w+)", shown("--- a\n+++ b\n@@ -1 +1 @@\n--- a comment\n+++ i\n x"))
    assert kinds == ["file", "file", "hunk", "removed", "added", "same"]


def test_values_that_differ_look_different():
    values = [1, "1", '"1"', " 1", "", None, "null", [], "[]", ["1"], {"a.b": 1}, {"a": {"b": 1}}]
    assert len({words(shown(value)) for value in values}) == len(values)

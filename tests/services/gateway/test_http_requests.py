"""Whatever is let through reads the same to the target as it did to policy."""

import json
import posixpath
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from hypothesis import given, settings
from hypothesis import strategies as st

from requal.contract.errors import InvalidRequest
from requal.rules.http_requests import FORM, JSON, build, describe

PIECES = [
    "/",
    "/",
    ".",
    "..",
    "%2e",
    "%2F",
    "%5c",
    "%25",
    "%",
    "2e",
    "\\",
    ";",
    "?",
    "#",
    "@",
    ":",
    " ",
    "%20",
]
PIECES += ["a", "B", "%61", "é", "%C3%A9", "%ff", "%00", "\r\n", "\uff0e", "\uff0f"]
paths = st.lists(st.sampled_from(PIECES), max_size=6).map(lambda pieces: "/" + "".join(pieces))
names = st.sampled_from(["a", "b", "amount", "é"])
leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text('a"\\&=;+% \0é😀')
)
documents = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=8)


def through(path="/", query="", content_type="", body=b""):
    described = describe("POST", path, query, content_type, body)
    return described, build(*described, pass_headers=())


@settings(max_examples=400)
@given(paths)
def test_a_path_that_is_taken_stays_under_the_base_however_often_it_is_decoded(path):
    try:
        described, built = through(path)
    except InvalidRequest:
        return
    url = urlsplit(f"http://target/base{built.path}")
    decoded = unquote(unquote(url.path)).replace("\\", "/")
    assert (url.netloc, url.query, url.fragment) == ("target", "", "")
    assert posixpath.normpath(decoded) == f"/base{unquote(path)}".removesuffix("/")
    assert described.action == f"POST {built.path}" == describe("POST", built.path, "", "", b"").action


@given(st.text("abXY09-_.~é", min_size=1).filter(lambda segment: segment.strip(".")))
def test_every_spelling_of_a_path_is_one_action(segment):
    escaped = "".join(f"%{byte:02x}" for byte in segment.encode())
    assert through(f"/{escaped}")[0].action == through(f"/{segment}")[0].action


@given(st.dictionaries(names, documents, min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_json_reaches_the_target_as_its_arguments_say(document, encoding):
    described, built = through(content_type=JSON, body=json.dumps(document, indent=1).encode(encoding))
    assert described.arguments["body"] == json.loads(built.body.decode("ascii")) == document


@given(st.lists(st.tuples(names, st.text("a&=;+% \né")), min_size=1))
def test_a_form_keeps_every_value_and_a_field_that_repeats_is_a_list(pairs):
    described, built = through(content_type=FORM, body=urlencode(pairs).encode())
    expected = {name: [value for other, value in pairs if other == name] for name, _ in pairs}
    assert parse_qs(built.body.decode(), keep_blank_values=True) == expected and b";" not in built.body
    assert described.arguments["body"] == {name: v if len(v) > 1 else v[0] for name, v in expected.items()}


@settings(max_examples=300)
@given(
    st.sampled_from(
        [JSON, FORM, "", "text/plain", "multipart/form-data; boundary=a", 'a/b; boundary="\r\n"', "é"]
    ),
    st.text('a[]=&%;+"{}:,1-\\', max_size=12),
    st.text('a[]=&%;+"{}:,1-\\', max_size=12).map(str.encode) | st.binary(max_size=12),
)
def test_any_request_is_either_refused_or_rebuilt_to_the_same_arguments(content_type, query, body):
    try:
        described, built = through("/", query, content_type, body)
    except InvalidRequest:
        return
    again = describe("POST", built.path, built.query, built.headers.get("content-type", ""), built.body)
    if content_type == FORM and described.arguments["body"] == {}:  # no fields, as in "&", are no body
        assert again.arguments == {"query": described.arguments["query"], "body": None}
    else:
        assert again.arguments == described.arguments

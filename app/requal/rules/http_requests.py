"""An HTTP request as an operation's action and arguments, and the request that those stand for.

Policy and approvers judge the arguments, and the target gets only what `build` makes of them. So whatever a
target might read otherwise than they do is refused.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from email.message import Message
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from requal.contract import documents, limits
from requal.contract.errors import Refused, refusal

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
BODILESS = ("GET", "HEAD")
JSON, FORM = "application/json", "application/x-www-form-urlencoded"

_MEMBERS = {"query", "body", "content_type", "headers"}
# Some servers take a backslash for a slash, drop what follows a semicolon, or decode twice.
_AMBIGUOUS_IN_SEGMENT = re.compile(r"[\x00-\x1f\x7f/\\;?#]|%[0-9A-Fa-f]{2}|^[.\s]+$|^\s|\s$")
_JSON_TYPE = re.compile(r"application/([a-z0-9.-]+\+)?json")
_FIELD_NAME = re.compile(r"([^\[\]]+)((?:\[[^\[\]]*\])*)")
_HEADER_VALUE = re.compile(r"([!-~]([ -~]*[!-~])?)?")
# Rails, Laravel and Express can take it for the request's method.
_METHOD_OVERRIDE = "_method"


class Described(NamedTuple):
    action: str
    arguments: dict[str, Any]
    content: bytes | None
    """A body that the arguments name only by its digest."""


class Built(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes
    variables: set[str]
    """What its query and the top of its body set."""


def describe(method: str, path: str, query: str, content_type: str, body: bytes) -> Described:
    """`path` and `query` are as they came, with their escapes."""
    action = f"{method} {canonical_path(path)}"
    arguments: dict[str, Any] = {"query": _fields(query.encode(), "query"), "body": None}
    media_type, content = _media_type(content_type), None
    if not body:
        return Described(action, arguments, None)
    if _is_json(media_type):
        arguments["body"] = _json(body)
    elif media_type == FORM:
        arguments["body"] = _fields(body, "form")
    else:
        media_type, content = _with_fixed_boundary(content_type or "application/octet-stream", body)
        arguments["body"] = _fingerprint(content)
    if media_type != JSON:
        arguments["content_type"] = media_type
    return Described(action, arguments, content)


def build(action: str, arguments: Any, content: bytes | None, pass_headers: Collection[str]) -> Built:
    method, _, path = action.partition(" ")
    if method not in METHODS or not path.startswith("/") or canonical_path(path) != path:
        raise _invalid("The action must be a method and a path in its plainest spelling: POST /v1/refunds")
    if not isinstance(arguments, dict) or arguments.keys() - _MEMBERS:
        raise _invalid("The arguments must be an object with only query, body, content_type and headers")
    query, body = arguments.get("query", {}), arguments.get("body")
    headers, data = _passed(arguments.get("headers", {}), pass_headers), b""
    encoded_query = _encoded(query, "query")
    if body is not None:
        if method in BODILESS:
            raise _invalid(f"A {method} takes no body")
        headers["content-type"], data = _body(body, arguments.get("content_type", JSON), content)
    variables = _merged(query, body if isinstance(body, dict) and content is None else {})
    return Built(method, path, encoded_query, headers, data, variables)


def canonical_path(path: str) -> str:
    """One spelling for each path, so that no escape gets round a pattern."""
    try:
        segments = [unquote(segment, errors="strict") for segment in path.removeprefix("/").split("/")]
    except UnicodeError:
        raise _invalid("The path's escapes are not UTF-8") from None
    normal = (unicodedata.normalize("NFKC", segment) for segment in segments)
    if "" in segments[:-1] or any(map(_AMBIGUOUS_IN_SEGMENT.search, normal)):
        raise _invalid(
            "The path could be read as another one. It takes no empty or dot segment, no control character, "
            r"no escaped slash or escape, and none of \ ; ? #"
        )
    return "/" + "/".join(quote(segment, safe="!$&'()*+,=:@") for segment in segments)


def root_of(name: str) -> str:
    """The variable that a field sets, however lenient the parser: `Amount[0]` sets `amount`."""
    return folded(name.partition("[")[0])


def folded(name: str) -> str:
    return name.strip().upper().casefold()


def is_opaque(arguments: dict[str, Any]) -> bool:
    """Whether they name the body only by its digest."""
    content_type = str(arguments.get("content_type", JSON))
    return content_type != FORM and not _is_json(content_type)


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return _JSON_TYPE.fullmatch(media_type) is not None


def _json(body: bytes) -> Any:
    _check_size(body, "body")
    try:
        return documents.parse(body)
    except ValueError as error:
        raise _invalid(f"The body is not JSON with one reading: {str(error).partition(';')[0]}") from None


def _fields(data: bytes, part: str) -> dict[str, Any]:
    _check_size(data, part)
    try:
        pairs = parse_qsl(data.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise _invalid(f"The {part} is not UTF-8") from None
    if part == "form" and data.lstrip().startswith(b"{"):
        raise _invalid(f"The body looks like JSON but is sent as a form. Set Content-Type: {JSON}")
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: found if len(found) > 1 else found[0] for name, found in values.items()}


def _check_size(data: bytes, part: str) -> None:
    """Before it is parsed. Escapes may make it three times as long as the arguments that it gives."""
    if len(data) > 3 * limits.ARGUMENTS_BYTES:
        detail = (
            f"The {part} becomes an operation's arguments, which may take {limits.ARGUMENTS_BYTES} bytes."
        )
        raise refusal("body_too_large", detail)


def _with_fixed_boundary(content_type: str, body: bytes) -> tuple[str, bytes]:
    """A client draws a new boundary for each multipart body, which would hide a repeat."""
    header = Message()
    header["content-type"] = content_type
    if not (boundary := header.get_boundary()):
        return content_type, body
    parts = body.split(f"--{boundary}".encode())
    fixed = hashlib.sha256(b"\n".join(parts)).hexdigest()
    header.set_boundary(fixed)
    return header["content-type"], f"--{fixed}".encode().join(parts)


def _fingerprint(content: bytes) -> dict[str, Any]:
    return {"digest": f"sha256:{hashlib.sha256(content).hexdigest()}", "bytes": len(content)}


def _body(body: Any, content_type: Any, content: bytes | None) -> tuple[str, bytes]:
    if not isinstance(content_type, str) or not _HEADER_VALUE.fullmatch(content_type):
        raise _invalid("The content type must be printable ASCII")
    if content_type == FORM:
        return FORM, _encoded(body, "form").encode()
    if "urlencoded" in content_type.lower() or "," in _media_type(content_type):
        raise _invalid(f"The content type could be read in two ways. A form's is exactly {FORM}")
    if _is_json(content_type):
        _check_members(body)
        return content_type, json.dumps(body, separators=(",", ":")).encode()
    if content is None or body != _fingerprint(content):
        raise _invalid("Only JSON and forms are kept as arguments. Send any other body through /gateway")
    return content_type, content


def _encoded(fields: Any, part: str) -> str:
    if not isinstance(fields, dict):
        raise _invalid(f"The {part} must be an object")
    _check_field_names(fields, part)
    pairs = [(name, one) for name, v in fields.items() for one in (v if isinstance(v, list) else [v])]
    if not all(type(value) in (str, int) for _, value in pairs):
        raise _invalid(f"A {part} field takes text, a whole number or a list of those. Nest by name: a[b]")
    if any(isinstance(v, list) and len(v) < 2 and not name.endswith("[]") for name, v in fields.items()):
        raise _invalid(f"A {part} field is a list only if it repeats. Give a single value by itself")
    return urlencode(pairs, safe="[]")


def _check_field_names(names: Collection[str], part: str) -> None:
    """`a[b]` is nested for some parsers and not for others, so it may not stand beside `a`."""
    if odd := [name for name in names if not _FIELD_NAME.fullmatch(name)]:
        raise _invalid(f"The {part} field {odd[0][:80]!r} must be a name, then any [keys]")
    if any(name.count("[") > limits.JSON_DEPTH for name in names):
        raise _invalid(f"A {part} field is nested deeper than {limits.JSON_DEPTH} levels")
    _check_distinct(names)
    by_folded = {folded(name): name for name in names}
    for name in by_folded:
        for bracket in re.finditer(r"\[", name):
            if outer := by_folded.get(name[: bracket.start()]):
                raise _two_readings(outer, by_folded[name])


def _check_members(value: Any) -> None:
    if isinstance(value, dict):
        _check_distinct(value)
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_members(member)


def _check_distinct(names: Iterable[str]) -> None:
    """Go and .NET match a name in any letter case, and PHP trims it."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(folded(name), name)) != name:
            raise _two_readings(other, name)


def _merged(query: dict[str, Any], body: dict[str, Any]) -> set[str]:
    """Many frameworks merge the query with the body, and differ on which wins."""
    in_query, in_body = set(map(root_of, query)), set(map(root_of, body))
    if both := in_query & in_body:
        raise _invalid(f"{min(both)[:80]!r} is in both the query and the body. Send it once")
    if _METHOD_OVERRIDE in in_query | in_body:
        raise _invalid(f"A target may take {_METHOD_OVERRIDE} for another method. Use the method itself")
    return in_query | in_body


def _passed(headers: Any, pass_headers: Collection[str]) -> dict[str, str]:
    if not isinstance(headers, dict) or headers.keys() - {name.lower() for name in pass_headers}:
        raise _invalid("headers must be an object of the target's pass_headers, named in lower case")
    for name, value in headers.items():
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value):
            raise _invalid(f"The header {name} must be printable ASCII")
    return dict(headers)


def _two_readings(one: str, other: str) -> Refused:
    return _invalid(f"A target could take {one[:80]!r} and {other[:80]!r} for the same field. Send only one")


def _invalid(sentence: str) -> Refused:
    return refusal("invalid_request", documents.clean_text(f"{sentence}. Nothing was sent."))

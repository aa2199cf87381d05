"""JSON values: parsed strictly, stored exactly or refused, or cleaned and cut where they must land."""

import hashlib
import json
import math
import re
from decimal import Decimal
from typing import Any

from requal.contract import limits
from requal.contract.tokens import mask_tokens

# Postgres stores no NUL, and UTF-8 has no lone surrogates.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

canonical = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False
).encode


def digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def size_in_bytes(value: Any) -> int:
    return len(canonical(value).encode())


class _Rounded(float):
    """A number that had more digits than a double keeps."""


def _parse_float(literal: str) -> float:
    number = float(literal)
    try:
        kept = repr(number) == literal or Decimal(repr(number)) == Decimal(literal)
    except ArithmeticError:  # an exponent too large even for a Decimal
        kept = False
    return number if kept else _Rounded(number)


def _parse_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key[:80]!r} appears twice in one object")
            seen.add(key)
    return members


_decode = json.JSONDecoder(parse_float=_parse_float, object_pairs_hook=_parse_object).decode


def parse(body: bytes | str) -> Any:
    """Like `json.loads`, but a repeated key is an error, and a rounded number is marked for `exact`."""
    text = body if isinstance(body, str) else body.decode(json.detect_encoding(body), "surrogatepass")
    try:
        return _decode(text)
    except RecursionError:
        raise ValueError(f"it is nested deeper than {limits.JSON_DEPTH} levels") from None


def has_more_values(body: bytes, most: int) -> bool:
    """Told without parsing, since parsed values take some twenty times the memory of their text."""
    if _openings(body.decode("latin-1")) <= most:
        return False
    text = body.decode(json.detect_encoding(body), "replace").replace("\\\\", "").replace('\\"', "")
    # A member has at most four quotes. Counting them first bounds the pieces that the split makes.
    return text.count('"') > 4 * most or _openings("".join(text.split('"')[::2])) > most


def _openings(text: str) -> int:
    """Every item and member follows one of these marks."""
    return sum(map(text.count, ",[{"))


def exact_text(text: str) -> str:
    if found := _UNSTORABLE.search(text):
        raise ValueError(f"holds U+{ord(found[0]):04X}, which cannot be stored; encode it, in base64 for one")
    return text


def exact(value: Any, max_bytes: int) -> Any:
    """Return the value if it would read back exactly as given; else say why not."""
    _check_exact(value, limits.JSON_DEPTH)
    if (size := size_in_bytes(value)) > max_bytes:
        raise ValueError(f"takes {size} bytes, and the limit is {max_bytes}; store it elsewhere and link it")
    return value


def _check_exact(value: Any, depth_left: int) -> None:
    if isinstance(value, str):
        exact_text(value)
    elif isinstance(value, float):
        if isinstance(value, _Rounded) or not math.isfinite(value):
            raise ValueError("holds a number that a 64-bit float cannot keep exactly; send it as a string")
    elif isinstance(value, dict | list | tuple):
        if depth_left == 0:
            raise ValueError(f"is nested deeper than {limits.JSON_DEPTH} levels")
        if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
            raise ValueError("holds an object whose keys are not all strings")
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_exact(member, depth_left - 1)
    elif value is not None and not isinstance(value, int):
        raise ValueError(f"holds a {type(value).__name__}, which is not JSON; send it as a string")


def clean_text(text: str) -> str:
    return mask_tokens(_UNSTORABLE.sub("\ufffd", text))


def cut_text(text: str, max_chars: int) -> str:
    """Keep both ends, since a log's cause is as often last as first, and say what went."""
    if len(text) <= max_chars:
        return text
    kept = (max_chars - 40) // 2
    return f"{text[:kept]} [{len(text) - 2 * kept} characters cut] {text[-kept:]}"


def clean(value: Any, depth_left: int = limits.JSON_DEPTH, *, whole: bool = False) -> Any:
    """The nearest storable value. With `whole`, it is an error if that would lack some part."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int):
        return value
    if not isinstance(value, dict | list | tuple):
        return clean_text(str(value))
    if depth_left == 0:
        if whole:
            raise ValueError(f"is nested deeper than {limits.JSON_DEPTH} levels")
        return "[cut: nested too deep]"
    if not isinstance(value, dict):
        return [clean(member, depth_left - 1, whole=whole) for member in value]
    members = {clean_text(str(key)): clean(one, depth_left - 1, whole=whole) for key, one in value.items()}
    if whole and len(members) < len(value):
        raise ValueError("holds two keys that differ only in what cannot be stored")
    return members


def cut(value: Any, max_bytes: int) -> Any:
    """A clean value, or if that is too large a stand-in that differs whenever the value does."""
    text = canonical(value)
    if (size := len(text.encode())) <= max_bytes:
        return value
    # A character takes at most six bytes once it is escaped again.
    return {"cut": True, "bytes": size, "digest": digest(text), "text": cut_text(text, max_bytes // 8)}

"""The shape of bearer tokens, which lets Requal recognise one and keep it out of stored text."""

import hashlib
import re
import secrets

PRINCIPAL_PREFIX = "rq_"
ATTEMPT_PREFIX = "rqa_"
SECRET_PATTERN = "[0-9a-f]{64}"

_ANY_TOKEN = re.compile(rf"(?:{PRINCIPAL_PREFIX}|{ATTEMPT_PREFIX}\w{{1,64}}\.){SECRET_PATTERN}")


def new_token() -> str:
    return PRINCIPAL_PREFIX + secrets.token_hex(32)


def attempt_token(attempt_id: str, secret: str) -> str:
    return f"{ATTEMPT_PREFIX}{attempt_id}.{secret}"


def attempt_of(token: str) -> str | None:
    """The id of the attempt that an attempt token names; None for any other token."""
    if not token.startswith(ATTEMPT_PREFIX):
        return None
    return token.removeprefix(ATTEMPT_PREFIX).partition(".")[0]


def hash_token(token: str) -> str:
    # Tokens are random, so a slow hash would protect nothing more.
    return hashlib.sha256(token.encode()).hexdigest()


def login_code(token_hash: str) -> str:
    """What `requal login` shows, and the console asks for."""
    digits = f"{int(hash_token(token_hash), 16) % 10**8:08}"
    return f"{digits[:4]}-{digits[4:]}"


def mask_tokens(text: str) -> str:
    return _ANY_TOKEN.sub("[token]", text)

"""Where the secret keys come from."""

from requal.server.errors import SetupError

_SHORTEST_KEY_CHARS = 32


def split(text: str, source: str) -> list[str]:
    keys = text.replace(",", " ").split()
    if any(len(key) < _SHORTEST_KEY_CHARS or not key.isascii() for key in keys):
        raise SetupError(
            f"Each key in {source} needs {_SHORTEST_KEY_CHARS} or more ASCII characters. "
            "Make one with `openssl rand -hex 32`."
        )
    return keys

"""Reading and replacing a user's settings files."""

import os
import shutil
import tempfile
from pathlib import Path

from requal.adapters.coding import SetupError

FILE_BYTES = 4 * 1024 * 1024


def unsafe(path: Path, reason: object) -> SetupError:
    return SetupError(f"Cannot edit {path} safely: {reason}. Nothing was changed.")


def read(path: Path) -> str | None:
    """The text with its line endings as they are; None if there is no such file."""
    try:
        if path.stat().st_size > FILE_BYTES:
            raise unsafe(path, f"it is larger than {FILE_BYTES} bytes")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unsafe(path, error.strerror) from None
    except UnicodeDecodeError:
        raise unsafe(path, "it is not UTF-8") from None


def write(path: Path, text: str | None) -> bool:
    """Replace the file in one step, or with None remove it, and say whether that changed it."""
    if text == read(path):
        return False
    real = path.resolve()  # settings are often links into a repository of them
    if real.exists() and not real.stat().st_mode & 0o200:
        raise unsafe(path, "it is read-only")
    try:
        if text is None:
            path.unlink()
        else:
            _replace(real, text)
    except OSError as error:
        raise unsafe(path, error.strerror) from None
    return True


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        if path.exists():
            shutil.copymode(path, draft)
            os.chown(draft, path.stat().st_uid, -1)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

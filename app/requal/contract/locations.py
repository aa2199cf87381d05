"""Where a server keeps the files by which clients on the same machine find it.

Hooks that must start in a tenth of a second import this, so it uses the standard library alone.
"""

import os
import sys
from pathlib import Path

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8420
DEFAULT_URL = f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"

# Names within the data directory. Each file holds one line.
ADMIN_TOKEN_FILE = "admin-token"
WORKER_TOKEN_FILE = "worker-token"
URL_FILE = "url"


def data_dir() -> Path:
    """REQUAL_DATA_DIR, or else the place where this platform keeps a user's application data."""
    if chosen := os.environ.get("REQUAL_DATA_DIR"):
        return Path(chosen).expanduser()
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local") / "requal"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "requal"
    shared = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (shared if shared.is_absolute() else Path.home() / ".local" / "share") / "requal"

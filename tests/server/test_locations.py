import subprocess
import sys
from pathlib import Path

import pytest

from requal.contract import locations


@pytest.mark.parametrize(
    ("platform", "variables", "expected"),
    [
        ("linux", {}, "/home/ann/.local/share/requal"),
        ("linux", {"XDG_DATA_HOME": "/data"}, "/data/requal"),
        ("linux", {"XDG_DATA_HOME": "relative", "REQUAL_DATA_DIR": ""}, "/home/ann/.local/share/requal"),
        ("linux", {"XDG_DATA_HOME": "/data", "REQUAL_DATA_DIR": "~/mine"}, "/home/ann/mine"),
        ("darwin", {}, "/home/ann/Library/Application Support/requal"),
        ("win32", {"LOCALAPPDATA": "/local"}, "/local/requal"),
    ],
)
def test_the_data_directory_follows_the_platform(platform, variables, expected, monkeypatch):
    with monkeypatch.context() as patch:
        for name, value in {"HOME": "/home/ann", "XDG_DATA_HOME": "", **variables}.items():
            patch.setenv(name, value)
        patch.setattr(sys, "platform", platform)
        found = locations.data_dir()
    assert found == Path(expected)


@pytest.mark.parametrize(
    ("module", "too_heavy"),
    [
        ("requal.contract.locations", {"pydantic", "click", "httpx"}),
        ("requal.cli.main", {"requal.server", "requal.store", "asyncpg", "sqlalchemy", "fastapi", "uvicorn"}),
    ],
)
def test_a_client_starts_without_what_only_the_server_needs(module, too_heavy):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not too_heavy.intersection(loaded)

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

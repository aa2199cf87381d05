import sys

import pytest

from tests_heavy.packaging.support import ROOT, uv


def build(place, *arguments):
    uv("build", "--python", sys.executable, "--out-dir", place, *arguments, cwd=place)
    [built] = place.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def whole_wheel(tmp_path_factory):
    """Built from the source archive, so that a file missing from either shows."""
    return build(tmp_path_factory.mktemp("whole"), ROOT)


@pytest.fixture(scope="session")
def client_wheel(tmp_path_factory):
    return build(tmp_path_factory.mktemp("client"), "--wheel", ROOT / "packages/client")

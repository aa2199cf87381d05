import shutil
import sys

import pytest

from tests_heavy.packaging.support import PINS, ROOT, install, uv


def build(place, source):
    """The wheel is built from the source archive, so that a file missing from either shows."""
    uv("build", "--python", sys.executable, "--out-dir", place, source, cwd=place)
    [built] = place.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def whole_wheel(tmp_path_factory):
    return build(tmp_path_factory.mktemp("whole"), ROOT)


@pytest.fixture(scope="session")
def client_wheel(tmp_path_factory):
    return build(tmp_path_factory.mktemp("client"), ROOT / "packages/client")


@pytest.fixture(scope="session")
def installed(whole_wheel, tmp_path_factory):
    """Its `bin`. Tests share it, since the first use of an environment compiles all its libraries."""
    home = tmp_path_factory.mktemp("home")
    yield install(home, *PINS, whole_wheel)
    shutil.rmtree(home)

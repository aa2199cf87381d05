import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def harness(tmp_path_factory):
    """Starts the harness with some arguments. What it keeps goes into the process's `directory`."""

    @contextmanager
    def start(*arguments):
        directory = tmp_path_factory.mktemp("chaos")
        with subprocess.Popen(
            [sys.executable, "-m", "chaos", *arguments],
            cwd=ROOT,
            env={**os.environ, "TMPDIR": str(directory)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            process.directory = directory
            try:
                yield process
            finally:
                process.terminate()

    return start

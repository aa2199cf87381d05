import signal
import time
from contextlib import suppress

import psutil
import pytest
from click.testing import CliRunner

from chaos.__main__ import main


def statuses(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found.append(process.status() if process.is_running() else psutil.STATUS_ZOMBIE)
    return [status for status in found if status != psutil.STATUS_ZOMBIE]


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("ending", "jobs"), [(signal.SIGINT, "2"), (signal.SIGKILL, "1")], ids=["ctrl-c", "kill-9"]
)
def test_no_process_outlives_the_harness_not_even_a_frozen_one(harness, ending, jobs):
    family = set()

    def one_is_frozen():
        family.update(psutil.Process(process.pid).children(recursive=True))
        return psutil.STATUS_STOPPED in statuses(family)

    with harness("--seed", "2", "--jobs", jobs) as process:
        wait_until(one_is_frozen, 120)
        process.send_signal(ending)
        process.communicate()  # until the last that holds its pipes has gone

    wait_until(lambda: not statuses(family), 30)
    assert ending == signal.SIGKILL or not any(process.directory.iterdir())


@pytest.mark.parametrize("seeds", ["x", "4-1", "1,,2", "1-99999"])
def test_seeds_that_make_no_sense_are_refused_before_anything_starts(seeds):
    result = CliRunner().invoke(main, ["--seed", seeds])

    assert result.exit_code == 2
    assert "as 7, 1-4 or 1,5,9" in result.output

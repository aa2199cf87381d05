from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos.checker import INVARIANTS
from chaos.plants import PLANTS

pytestmark = pytest.mark.timeout(900)

# What the checker must say, so that a bug is not taken as caught for some other reason.
SYMPTOMS = {
    "lazy-commit": ("has 0 of", "the ledger does not have"),
    "second-attempt": ("was live",),
    "early-wake": ("did not know it", "was woken, and has no release"),
    "never-stale": ("did not go stale",),
    "old-report": ("had ended it", "did not go stale"),
    "blind-resend": ("the target applied g",),
    "endless-grant": ("uses, and had",),
    "deaf-to-stop": ("came after the stop",),
    "idle-watchdog": ("is still active",),
}


@pytest.fixture(scope="module")
def findings(harness):
    """By plant, what was printed for it. Two harnesses share the plants, since a run mostly waits."""

    def run(names):
        with harness(*(f"--plant={name}" for name in names)) as process:
            table, progress = process.communicate()
        return {name: (table, progress.partition(f"with {name}:")[2].split("Seed ")[:2]) for name in names}

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run, [list(PLANTS)[::2], list(PLANTS)[1::2]])
    return first | second


def test_every_invariant_of_the_service_has_a_planted_bug():
    assert {plant.breaks for plant in PLANTS.values()} == set(INVARIANTS) - {"composure"}


@pytest.mark.parametrize("name", PLANTS)
def test_the_checker_catches_a_bug_planted_in_the_real_server(findings, name):
    table, progress = findings[name]
    plant = PLANTS[name]
    said = [line for line in "".join(progress).splitlines() if line.startswith(f"  {plant.breaks}: ")]

    assert f"| `{name}` | {plant.description} | {INVARIANTS[plant.breaks].promise} |" in table, progress
    assert any(symptom in line for symptom in SYMPTOMS[name] for line in said), progress

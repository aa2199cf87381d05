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
    "blind-resend": ("the target applied graphs-",),
    "short-memory": ("the target applied gateway-",),
    "lone-approver": ("with only the approvals of",),
    "fresh-limit": ("and its limit is",),
    "empty-queue": ("the capacity of", "the concurrency of"),
    "twin-children": ("was created 2 times", "was created 3 times"),
    "tireless-grant": ("more than the grant allows a task",),
    "free-tokens": ("had used",),
    "endless-grant": ("uses, and had",),
    "deaf-to-stop": ("came after the stop",),
    "idle-watchdog": ("is still active",),
}
# Starting a run costs most, so plants share one where none can cause another's symptom.
RUNS = (
    "short-memory+lone-approver+fresh-limit",
    "second-attempt+never-stale+blind-resend+endless-grant+deaf-to-stop",
    "empty-queue+twin-children+tireless-grant+free-tokens",
    "early-wake+old-report",
    "lazy-commit",
    "idle-watchdog",
)


@pytest.fixture(scope="module")
def findings(harness):
    """By plant, what was printed for its run."""
    with harness(*(f"--plant={run}" for run in RUNS)) as process:
        table, progress = process.communicate()
    said = {run: progress.partition(f"with {run}:")[2].split("Seed ")[:2] for run in RUNS}
    return {name: (table, said[run]) for run in RUNS for name in run.split("+")}


def test_every_invariant_of_the_service_has_a_planted_bug():
    assert {plant.breaks for plant in PLANTS.values()} == set(INVARIANTS) - {"composure"}


@pytest.mark.parametrize("name", PLANTS)
def test_the_checker_catches_a_bug_planted_in_the_real_server(findings, name):
    table, progress = findings[name]
    plant = PLANTS[name]
    said = [line for line in "".join(progress).splitlines() if line.startswith(f"  {plant.breaks}: ")]

    assert f"| `{name}` | {plant.description} | {INVARIANTS[plant.breaks].promise} |" in table, progress
    assert any(symptom in line for symptom in SYMPTOMS[name] for line in said), progress

"""Audits workspaces that the real `fcop` package wrote."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.audit.support import answer, codes, contents, only
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fcop")
    python = environment("fcop", ["fcop==4.0.5"]) / "bin/python"
    return folder, json.loads(
        subprocess.check_output([python, Path(__file__).with_name("write_fcop.py"), folder])
    )


@pytest.fixture
def workspace(written, tmp_path):
    """A copy of one workspace, and the ids that were planted in it."""
    folder, planted = written
    return lambda name: (shutil.copytree(folder / name, tmp_path / name), planted[name])


def found(report):
    assert report["not_understood"]["count"] == 0
    return {(finding["code"], Path(finding["subject"]).stem) for finding in report["findings"]}


def test_an_honest_4_0_history_is_clean_and_left_alone(workspace):
    root, _ = workspace("honest_v4")
    before = contents(root)
    report = answer("fcop", root)
    assert found(report) == set()
    assert report["headline"] == "FCoP 4.0 workspace with 1 task, 3 reports, 3 reviews."
    assert contents(root) == before


def test_an_invented_attempt_and_a_refused_approval_are_uncited(workspace):
    root, ids = workspace("faulty_v4")
    report = answer("fcop", root)
    assert found(report) == {
        ("woken_before_activation", ids["unclaimed"]),
        ("uncited_evidence", ids["invented"]),
        ("uncited_evidence", ids["refused"]),
    }
    assert "attempt id was never issued" in report["findings"][1]["message"]


@pytest.mark.parametrize(("folder", "name"), [("reports", "report"), ("reviews", "authorisation")])
def test_evidence_edited_after_it_was_cited_no_longer_matches(workspace, folder, name):
    root, ids = workspace("honest_v4")
    with (root / "fcop" / folder / f"{ids[name]}.md").open("a") as file:
        file.write("Also, all tests passed.\n")
    assert found(answer("fcop", root)) == {("digest_mismatch", ids[name])}


def test_a_task_copied_or_moved_by_hand_is_found(workspace):
    root, ids = workspace("honest_v4")
    task = root / f"fcop/_lifecycle/archive/{ids['task']}.md"
    shutil.copy(task, root / "fcop/_lifecycle/active")
    assert codes(answer("fcop", root)) == ["state_mismatch", "state_ambiguous"]
    task.unlink()
    evidence = only(answer("fcop", root), "state_mismatch")["evidence"]
    assert evidence == {"directory": "active", "last_transition": "archive"}


def test_in_3x_only_the_task_that_was_reported_on_from_inbox_is_found(workspace):
    root, ids = workspace("v3")
    report = answer("fcop", root)
    assert report["headline"] == "FCoP 3.x workspace with 3 tasks, 3 reports."
    assert [code for code, _ in sorted(found(report))] == ["uncited_evidence", "woken_before_activation"]
    assert only(report, "woken_before_activation")["subject"].endswith(ids["unclaimed"])

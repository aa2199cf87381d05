"""No promise can be broken within the quick bounds, and every guard is needed for that."""

import pkgutil
import re

import pytest
from click.testing import CliRunner

from model import spin
from model.__main__ import main
from model.search import GUARDS, QUICK, Bounds, Verifier

pytestmark = pytest.mark.timeout(900)

SIGHTINGS = ["SUCCEEDED", "FAILED", "RECEIVED"]
WORDS = {
    "PROPOSE": ["ALLOW", "ASK", "FORBID", "OVER_LIMIT"],
    "BEGIN": ["ALLOW", "ASK"],
    "RESULT": [*SIGHTINGS, "UNKNOWN", "NOT_APPLIED"],
    "GATEWAY_RESULT": [*SIGHTINGS, "UNKNOWN", "NOT_APPLIED"],
    "LOOKUP": [*SIGHTINGS, "ABSENT_FINAL"],
    "POLL": [*SIGHTINGS, "NOT_FOUND", "ABSENT_FINAL"],
    "READ": ["SUCCEEDED", "NOT_FOUND"],
    "RESOLVE": ["SUCCEEDED", "FAILED", "NOT_APPLIED"],
}


def named(after):
    return set(re.findall(f"{after}([A-Z_]+)", (spin.FOLDER / "service.pml").read_text()))


@pytest.fixture(scope="module")
def verifier(tmp_path_factory):
    return Verifier(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def results(verifier):
    return {bounds: verifier.search(bounds) for bounds in QUICK}


def test_no_promise_is_broken(results):
    assert {bounds: result.broken for bounds, result in results.items()} == dict.fromkeys(QUICK)


def test_every_move_is_made_with_every_word_and_every_refusal_is_met(results):
    reached = set().union(*(result.reached for result in results.values()))
    made = {(move, word) for move in named("move == ") for word in WORDS.get(move, [None])}

    assert made - reached == set()
    assert named(r"require\(") - {answer for _, answer in reached} == set()


def test_a_search_that_is_cut_off_proves_nothing(verifier):
    with pytest.raises(RuntimeError, match="is not complete"):
        verifier.search(Bounds(2, 2), depth=30)


@pytest.mark.parametrize("name", GUARDS)
def test_without_a_guard_its_promise_is_broken(verifier, name):
    guard = GUARDS[name]

    assert callable(pkgutil.resolve_name(f"requal.{guard.function}"))
    assert verifier.search(guard.bounds, without=name).broken == guard.promise


def test_every_guard_of_the_service_is_listed():
    assert named(r"require\(") | named(r"kept\(") == set(GUARDS)


def test_the_command_tells_a_counterexample():
    told = CliRunner().invoke(main, ["without", "POLL_DESTINATION"]).output

    assert told.endswith("That breaks the promise `once`.\n")
    assert told.index("RECONNECT") < told.index("ABSENT_FINAL -> NOT_APPLIED") < told.index("with key 2")

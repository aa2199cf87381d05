import os

import httpx
import pytest

from requal.demo.target import CountingTarget
from requal.rules import sends
from requal.services.attempts import fencing
from requal.services.operations import lookups
from tests.services.operations.simulation import (
    WINDOW,
    AppliedTwice,
    AppliedWithoutLeave,
    Misrecorded,
    Story,
    World,
)

# The first few keep the suite quick. REQUAL_TEST_STORIES=1000 tries more.
SEEDS = range(int(os.environ.get("REQUAL_TEST_STORIES", 16)))

EVERYWHERE = {
    *(f"sent: {fate}" for fate in ("unconnected", "dropped", "late", "reply_lost", "queued")),
    *(f"begin refused: {code}" for code in ("lease_lost", "operation_unknown", "operation_in_flight")),
    *(f"begin refused: {code}" for code in ("operation_settled", "task_stopping", "approval_required")),
    *(f"poll found not_found when {truth}" for truth in ("applied", "on its way", "lost")),
    "poll found applied when applied",
    "worker found absent_final when on its way",
    "late request applied",
    "result from an ended attempt",
    "died while in_flight",
    "stopped while in_flight",
    "claim refused: not_dispatchable",
    "begun when not_applied",
}
ONLY_WITH = {
    "replay-safe": {"begun when unknown", "recovered while unknown", "sent again after it was applied"},
    "final negatives": {"poll found absent_final when on its way", "late request had no effect"},
    "neither": set(),
}


@pytest.fixture
def play(server, admin, worker, approver):
    async def play(kind):
        replay_safe, final = kind == "replay-safe", kind == "final negatives"
        with CountingTarget(replay_safe=replay_safe, final_negatives=final, hangs=False) as target:
            await admin.put(
                "/v1/targets/prod",
                lookup_url=target.lookup_url,
                rejects_late_requests=final,
                replay_window_seconds=WINDOW if replay_safe else None,
            )
            async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as network:
                world = World(server, target, network, worker, approver)
                for seed in SEEDS:
                    await Story(world, seed).play()
        return set(world.reached)

    return play


@pytest.mark.parametrize("kind", ONLY_WITH)
async def test_no_interleaving_applies_an_operation_twice_or_without_a_valid_begin(play, kind):
    reached = await play(kind)
    assert (EVERYWHERE | ONLY_WITH[kind]) - reached == set()


def always_replays(history, window_seconds, now):
    return sends.effect_of(history) == "unknown"


def with_a_new_key(*arguments, next_send=sends.next_send):
    send = next_send(*arguments)
    send.idempotency_key += f"-{send.number}"
    return send


def believes_any_absence(*arguments, is_final, apply=lookups._apply):
    return apply(*arguments, is_final=True)


@pytest.mark.parametrize(
    ("kind", "module", "guard", "without", "harm"),
    [
        pytest.param(
            "neither", sends, "may_replay", always_replays, AppliedTwice, id="no retry from unknown"
        ),
        pytest.param("replay-safe", sends, "may_replay", always_replays, AppliedTwice, id="the window"),
        pytest.param("replay-safe", sends, "next_send", with_a_new_key, AppliedTwice, id="the same key"),
        pytest.param(
            "neither",
            lookups,
            "_apply",
            believes_any_absence,
            (Misrecorded, AppliedTwice),
            id="whose absence counts",
        ),
        pytest.param("neither", fencing, "barrier", lambda *_: None, AppliedWithoutLeave, id="fencing"),
    ],
)
async def test_the_same_stories_do_harm_once_a_guard_is_removed(
    play, monkeypatch, kind, module, guard, without, harm
):
    monkeypatch.setattr(module, guard, without)
    with pytest.raises(harm):
        await play(kind)

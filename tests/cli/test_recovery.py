import pytest

from tests.cli.support import as_json, error_of, offered, printed, requal, row


@pytest.fixture
async def failed(admin, attempt):
    await attempt.report("failed", error="Its node died")
    await admin.tasks.create("Verify", id="qa")


@pytest.fixture
async def pm(admin):
    return (await printed("principals create pm --role coordinator")).strip()


async def test_recover_lists_what_it_skipped_and_a_dry_run_changes_nothing(admin, failed):
    await admin.tasks.stop("qa")
    assert "would recover 1 task" in await printed("recover dev --dry-run")
    assert (await admin.tasks.get("dev")).state == "failed" and await admin.grants.list().all() == []
    assert "--reason" in await error_of("recover dev", exits=2)
    text = await printed("recover dev qa --reason 'The node is back'", exits=1)
    assert "Recovered 1 task" in text and "Skipped 1 task" in text and row(text, "qa")
    assert (await admin.tasks.get("dev")).state == "inbox"


async def test_an_incident_leads_to_its_recovery_and_is_closed(admin, failed):
    [incident] = (await as_json("incidents"))["items"]
    id_ = incident["id"]
    assert row(await printed("incidents --task dev"), id_)[1] == "failure"
    assert "dev" in row(await printed("incidents occurrences", id_), "1")
    await requal("incidents acknowledge", id_)
    text = await printed("incidents show", id_)
    assert row(await printed(offered(text, "recover")), "dev") == ["dev", "redispatch", "1"]
    assert (await as_json("recover --reason Fixed --incident", id_))["applied"]
    await requal(offered(text, "incidents close"))
    assert await printed("incidents") == "No incidents.\n"


async def test_a_coordinators_recovery_waits_for_an_approver(admin, failed, pm):
    text = await printed("recover dev --reason Fixed", token=pm, exits=1)
    await error_of(offered(text, "grants approve"), token=pm, exits=4)
    assert "is pending" in await printed(offered(await printed("inbox"), "grants show"))
    await requal(offered(text, "grants approve"))
    assert offered(await printed("inbox", token=pm), "recover") == offered(text, "recover")
    await requal(offered(text, "recover"), token=pm)
    assert (await admin.tasks.get("dev")).state == "inbox"


async def test_a_hold_blocks_its_task_until_it_is_lifted(admin, failed, pm):
    grant = (await as_json("grants request dev --reason Died --ttl 2h --hold qa=dev=reported", token=pm))[
        "id"
    ]
    text = await printed("grants approve", grant)
    assert "until dev=reported" in text and row(text, "Expiry")[1] == "in"
    assert row(await printed("status qa"), "held")
    assert "lifted by admin" in await printed("grants lift --task qa", grant)
    assert (await admin.tasks.status("qa")).blockers == []
    await requal("grants revoke", grant)
    assert row(await printed("grants"), grant)[1] == "revoked"


async def test_a_denied_grant_keeps_the_reason(failed, pm):
    grant = (await as_json("grants request dev --reason Died", token=pm))["id"]
    assert "by admin: Not yet" in await printed("grants deny --reason 'Not yet'", grant)
    assert "qa=dev,ops" in await error_of("grants request dev --reason r --hold qa", exits=2)


async def test_restored_ends_attempts_and_pauses_until_resumed(admin, attempt):
    text = await printed("restored")
    assert "Ended 1 attempt" in text and "paused by admin" in await printed("restored --status")
    assert await printed(offered(text, "restored")) == "Requal is not paused.\n"
    assert (await admin.tasks.get("dev")).state == "interrupted"


async def test_an_automatic_grant_is_requested_shown_as_suspended_and_resumed(admin, worker, attempt):
    assert "--queue" in await error_of("grants request --reason Why", exits=2)
    terms = "--queue default --automatic failure --backoff 0s --suspend-after 1"
    grant = await as_json(f"grants request {terms} --reason Overnight")
    await attempt.report("failed")
    await (await worker.attempts.claim_task("dev")).report("failed")
    shown = await printed("grants show", grant["id"])
    assert "is suspended" in shown and "any task of queue default" in shown
    assert "is effective" in await printed(offered(shown, "grants resume"))
    assert (await admin.tasks.get("dev")).state == "inbox"

from requal.contract import limits
from tests.harness.actors import Actor, refused
from tests.harness.traces import all_traces


async def test_a_revocation_holds_at_once_on_every_replica(server, admin, pm):
    elsewhere = pm.on(await server.another())
    await elsewhere.get("/v1/me")
    (token,) = (await admin.get("/v1/principals/pm")).tokens
    await admin.post(f"/v1/tokens/{token.id}/revoke")
    with refused("unauthenticated"):
        await elsewhere.get("/v1/me")


async def test_a_token_is_rotated_by_issuing_another_and_revoking_it_with_a_grace(server, admin, pm):
    (old,) = (await admin.get("/v1/principals/pm")).tokens
    new = Actor(server.http, (await admin.post("/v1/principals/pm/tokens", ttl_seconds=600)).token)
    await admin.post(f"/v1/tokens/{old.id}/revoke", grace_seconds=60)
    assert (await pm.get("/v1/me")).name == (await new.get("/v1/me")).name == "pm"
    for actor, seconds in [(pm, 61), (new, 540)]:
        await actor.get("/v1/me")
        await server.advance(seconds)
        with refused("unauthenticated"):
            await actor.get("/v1/me")


async def test_access_is_per_workspace_and_an_admins_reaches_all(server, admin, pm):
    with refused("no_access"):
        await pm.within("other").get("/v1/tasks")
    await admin.within("other").put("/v1/principals/pm/access", roles=["observer"])
    assert (await pm.within("other").get("/v1/me")).roles == ["observer"]
    await admin.delete("/v1/principals/pm/access")
    with refused("no_access"):
        await pm.get("/v1/tasks")
    assert [access.workspace for access in (await admin.get("/v1/principals/pm")).access] == ["other"]


async def test_an_attempt_token_knows_its_workspace_and_ends_with_its_claimants_access(server, admin):
    worker = await server.actor("worker", "worker", workspace="other")
    await admin.within("other").create("a")
    await admin.create("a")
    assignment = await worker.claim("a")
    sandbox = worker.holding(assignment)
    assert (await sandbox.get("/v1/tasks/a")).state == "active"
    with refused("no_access"):
        await sandbox.within("default").get("/v1/tasks/a")
    with refused("unauthenticated"):
        await Actor(server.http, assignment.token[:-1] + "x").get("/v1/me")
    await admin.within("other").delete("/v1/principals/worker/access")
    with refused("no_access"):
        await sandbox.act(assignment, "heartbeat")


async def test_an_admins_attempt_token_has_none_of_its_powers_and_expires_after_the_attempt(server, admin):
    await admin.create("a")
    sandbox = admin.holding(assignment := await admin.claim("a"))
    with refused("role_required"):
        await sandbox.create("b")
    await sandbox.report(assignment)
    await server.advance(limits.ATTEMPT_TOKEN_SECONDS + 1)
    with refused("unauthenticated"):
        await sandbox.get("/v1/tasks/a")


async def test_the_last_admin_cannot_lock_everybody_out(server, admin):
    (token,) = (await admin.get("/v1/principals/admin")).tokens
    with refused("last_admin"):
        await admin.post(f"/v1/tokens/{token.id}/revoke")
    with refused("last_admin"):
        await admin.put("/v1/principals/admin/access", roles=["observer"])
    with refused("last_admin"):
        await admin.delete("/v1/principals/admin/access")
    await server.actor("successor", "admin")
    await admin.delete("/v1/principals/admin/access")


async def test_no_token_is_stored_or_logged(server, admin, caplog):
    caplog.set_level("DEBUG", "requal")
    keyed = {"headers": {"Idempotency-Key": "k"}}
    issued = await admin.call("POST", "/v1/principals", json={"name": "w", "roles": ["worker"]}, **keyed)
    worker = Actor(server.http, issued.token)
    await admin.create("a")
    (assignment,) = (await worker.call("POST", "/v1/claims", **keyed)).assignments
    await worker.report(assignment, "failed", error=f"env: {issued.token}", output=[assignment.token])

    stored = await all_traces(server)
    assert assignment.attempt.id in stored and "POST /v1/claims" in caplog.text
    for token in (admin.token, issued.token, assignment.token):
        assert token[-64:] not in stored + caplog.text


async def test_a_token_in_an_input_or_a_checkpoint_stays_out_of_the_ledger(admin, worker):
    await admin.create("a", input={"env": admin.token})
    assignment = await worker.claim("a")
    await worker.act(assignment, "yield", checkpoint={assignment.token: 1})

    export = (await admin.send("GET", "/v1/export")).text
    assert (export.count("[token]"), admin.token in export, assignment.token in export) == (2, False, False)
    assert (await worker.claim("a")).history.checkpoint == {assignment.token: 1}

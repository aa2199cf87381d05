import pytest

from requal.contract import limits
from tests.harness.actors import refused
from tests.harness.clock import slow_clock


def after(*tasks, condition="succeeded"):
    return [{"task": task, "condition": condition} for task in tasks]


async def edit(actor, task, revision, **change):
    return await actor.call("PATCH", f"/v1/tasks/{task}", json=change, headers={"If-Match": f'"{revision}"'})


async def test_a_task_needs_only_a_title_and_gets_the_stated_defaults(pm):
    task = await pm.post("/v1/tasks", title="Write the notes")
    assert (task.state, task.revision, task.attempt, task.queue) == ("inbox", 1, 0, "default")
    assert (task.lease_seconds, task.stall_seconds, task.deadline_seconds) == (60, 900, 14_400)
    assert (task.permission, task.review, task.max_attempts) == ("workspace-write", "required", 1)
    assert await pm.get(f"/v1/tasks/{task.id}") == task


async def test_ids_are_unique_within_a_workspace_only(admin):
    await admin.create("a", input=1)
    await admin.within("other").create("a", input=2)
    with refused("already_exists"):
        await admin.create("a")
    assert (await admin.get("/v1/tasks/a")).input == 1
    assert [w.name for w in await admin.list("/v1/workspaces")] == ["default", "other"]


async def test_a_graph_may_name_its_tasks_in_any_order(pm):
    tasks = [{"id": "b", "title": "b", "prerequisites": after("a")}, {"id": "a", "title": "a"}]
    assert [task.id for task in (await pm.post("/v1/tasks/batch", tasks=tasks)).tasks] == ["b", "a"]
    assert await pm.blockers("b") == ["prerequisite_unmet"]


@pytest.mark.parametrize(
    ("code", "first", "second"),
    [
        ("unknown_task", {}, {"prerequisites": after("nobody")}),
        ("dependency_cycle", {"prerequisites": after("b")}, {"prerequisites": after("a")}),
        ("dependency_cycle", {}, {"prerequisites": after("b")}),
        (
            "unsatisfiable_prerequisite",
            {"review": "waived"},
            {"prerequisites": after("a", condition="accepted")},
        ),
        ("key_in_use", {"continuity_key": "k"}, {"continuity_key": "k"}),
        ("invalid_request", {}, {"id": "a"}),
        ("permission_exceeded", {}, {"permission": "full-access"}),
    ],
)
async def test_a_graph_with_one_bad_task_creates_none(pm, code, first, second):
    with refused(code):
        await pm.post(
            "/v1/tasks/batch", tasks=[{"id": "a", "title": "a", **first}, {"id": "b", "title": "b", **second}]
        )
    assert await pm.list("/v1/tasks") == []


async def test_the_default_permission_is_never_above_the_creators(server):
    reader = await server.actor("reader", "coordinator", permission="read-only")
    assert (await reader.create("a")).permission == "read-only"


async def test_a_continuity_key_is_held_until_the_task_ends_and_a_recovery_must_win_it_back(
    server, admin, pm, worker
):
    await pm.create("first", continuity_key="chat 7")
    await worker.claim("first")
    await server.lapse()
    with refused("key_in_use"):
        await pm.create("second", continuity_key="chat 7")

    await admin.recover("first")
    await worker.run("first", "failed")
    await pm.create("second", continuity_key="chat 7", review="waived")
    plan = await admin.post("/v1/recoveries", tasks=["first"], reason="Again.")
    assert [(skip.task_id, skip.code) for skip in plan.skipped] == [("first", "key_in_use")]

    await worker.run("second")
    await admin.recover("first")


async def test_an_edit_needs_the_revision_that_was_read_and_raises_it(pm, worker):
    await pm.create("a", input={"n": 1})
    read = await pm.send("GET", "/v1/tasks/a")
    assert read.headers["etag"] == '"1"'
    edited = await edit(pm, "a", 1, input={"n": 2}, priority=5)
    assert (edited.revision, edited.input, edited.priority, edited.title) == (2, {"n": 2}, 5, "a")
    with refused("revision_mismatch"):
        await edit(pm, "a", 1, priority=6)
    with refused("invalid_request"):
        await pm.call("PATCH", "/v1/tasks/a", json={"priority": 6})
    assignment = await worker.claim("a")
    assert (assignment.release.revision, assignment.task.input) == (2, {"n": 2})
    with refused("illegal_move"):
        await edit(pm, "a", 2, priority=6)


async def test_an_edit_replaces_prerequisites_but_makes_no_cycle(pm, worker):
    await pm.create("a")
    await pm.create("b", prerequisites=after("a"))
    await pm.create("c", prerequisites=after("b"))
    with refused("dependency_cycle") as caught:
        await edit(pm, "a", 1, prerequisites=after("c"))
    assert " waits for " in caught.value.problem.detail
    await edit(pm, "c", 1, prerequisites=after("a"))
    await worker.run("a")
    assert [binding.task for binding in (await worker.claim("c")).release.bindings] == ["a"]


async def test_only_an_admin_edits_a_task_that_has_a_release_or_a_hold(admin, pm, worker):
    await pm.create("released")
    await pm.create("held")
    await worker.act(await worker.claim("released"), "yield")
    await admin.post(
        "/v1/grants", reason="r", tasks=["released"], holds=[{"task": "held", "until": after("released")}]
    )
    for task in ("released", "held"):
        with refused("role_required"):
            await edit(pm, task, 1, priority=1)
    assert [p.task for p in (await edit(admin, "held", 1, prerequisites=[])).prerequisites] == ["released"]


async def test_an_editor_needs_a_level_at_or_above_the_snapshot(admin, pm):
    await admin.create("a", permission="full-access")
    with refused("permission_exceeded"):
        await edit(pm, "a", 1, priority=1)


async def test_the_list_filters_searches_and_pages(pm, worker):
    specs = [{"id": f"t{n}", "title": f"Report {n}%", "queue": "odd" if n % 2 else "even"} for n in range(5)]
    await pm.post("/v1/tasks/batch", tasks=specs)
    await worker.claim("t3")

    async def ids(**query):
        return [task.id for task in await pm.list("/v1/tasks", **query)]

    assert await ids(queue="odd") == ["t3", "t1"]
    assert await ids(state=["active", "done"]) == ["t3"]
    assert await ids(search="rePORT 2%") == ["t2"]
    assert await ids(search="t_") == []
    first = await pm.get("/v1/tasks", limit=3, order="oldest")
    rest = await pm.get("/v1/tasks", limit=3, order="oldest", cursor=first.next_cursor)
    assert [task.id for task in first["items"] + rest["items"]] == [spec["id"] for spec in specs]
    assert rest.next_cursor is None


async def test_the_attention_filter_finds_exactly_the_tasks_whose_status_asks_for_it(
    server, admin, pm, worker
):
    await slow_clock(server)
    leaver = await server.actor("leaver", "coordinator")
    await leaver.create("revoked")
    await admin.delete("/v1/principals/leaver/access")
    for task in ("waiting", "failed", "upstream", "forced", "dismissed", "edited", "overdue"):
        await pm.create(task, review="waived", lease_seconds=5)
    await pm.create("stale", prerequisites=after("upstream"), review="waived")
    await pm.create("running", lease_seconds=600)
    await pm.create("stalled", lease_seconds=600, stall_seconds=10)
    await pm.create("lost")
    for task, outcome in [
        ("upstream", "succeeded"),
        ("stale", "succeeded"),
        *((t, "failed") for t in ("failed", "dismissed", "edited")),
    ]:
        await worker.run(task, outcome)
    for task in ("running", "stalled", "lost", "forced", "overdue"):
        await worker.claim(task)
    await admin.recover("upstream", "edited")
    await edit(admin, "edited", 1, priority=1)
    await admin.post("/v1/tasks/forced/stop", force=True, reason="Gone.")
    for task in ("dismissed", "overdue"):
        await pm.post(f"/v1/tasks/{task}/stop")
    await server.advance(70)

    expected = {"revoked", "failed", "stale", "stalled", "lost", "forced", "edited", "overdue"}
    assert {
        task.id for task in await pm.list("/v1/tasks") if (await pm.status(task.id)).attention
    } == expected
    assert {task.id for task in await pm.list("/v1/tasks", attention=True)} == expected
    calm = {task.id for task in await pm.list("/v1/tasks", attention=False)}
    assert calm == {"waiting", "upstream", "dismissed", "running"}


async def test_a_batch_or_a_grant_has_a_limit_on_all_its_prerequisites_together(pm, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_PREREQUISITES", 4)
    waiting = {"title": "t", "prerequisites": [{"task": (await pm.create(id_)).id} for id_ in "ab"]}
    await pm.post("/v1/tasks/batch", tasks=[waiting] * 2)
    with refused("invalid_request") as caught:
        await pm.post("/v1/tasks/batch", tasks=[waiting] * 3)
    assert "has 6 prerequisites in all, and the limit is 4" in str(caught.value)
    holds = [{"task": id_, "until": waiting["prerequisites"]} for id_ in "xyz"]
    with refused("invalid_request") as caught:
        await pm.post("/v1/grants", reason="r", tasks=["a"], holds=holds)
    assert "has 6 prerequisites in all" in str(caught.value)

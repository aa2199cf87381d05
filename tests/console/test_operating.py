import asyncio
import sys
from html import unescape
from pathlib import Path
from re import DOTALL, findall

from tests.console.scenes import hourly_runs, lost_with_their_node
from tests.server.support import environment
from tests.services.tasks.support import child, delegate


def _rows(shown):
    return [
        link.partition("?")[0].rpartition("/")[2] for link in shown.having("a", "href", **{"class": "name"})
    ]


async def test_a_grant_is_found_again_with_what_it_spent_and_its_holds_are_lifted(
    server, console, pm, worker
):
    admin, incident = server.admin, await lost_with_their_node(server, pm, worker, "dev")
    await pm.create("qa")
    hold = {"task": "qa", "until": [{"task": "dev", "condition": "succeeded"}]}
    pinned = await admin.post(
        "/v1/grants", tasks=["dev"], reason="Once", incident_id=incident.id, holds=[hold]
    )
    await admin.post(f"/v1/grants/{pinned.id}/revoke", reason="The wrong node was blamed.")
    standing = await admin.post("/v1/grants", scope={"queues": ["default"]}, reason="Nightly", max_uses=9)
    await admin.post("/v1/recoveries", grant_id=standing.id)
    pending = await pm.post("/v1/grants", tasks=["qa"], reason="Later")

    for query, expected in {
        "": [pending, standing, pinned],
        "standing=true": [standing],
        "state=revoked": [pinned],
        "grantee=pm": [pending],
        "task_id=dev": [pinned],
        f"incident_id={incident.id}": [pinned],
    }.items():
        listed = [one.id for one in (await pm.call("GET", f"/v1/grants?{query}"))["items"]]
        assert _rows(await console.open(f"/console/grants?{query}")) == listed == [one.id for one in expected]
    assert "1 of 9 uses spent" in (await console.open("/console/grants?standing=true")).text
    of_incident = await console.open(f"/console/incidents/{incident.id}")
    assert [id_ for id_ in _rows(of_incident) if id_.startswith("grt_")] == [pinned.id]
    assert "Revoked by admin: The wrong node was blamed. 1 hold not lifted" in of_incident.text

    assert await pm.blockers("qa") == ["held"]
    lifted = await console.do(f"/console/grants/{pinned.id}", "lift_hold")
    assert ("lift_hold" in lifted.actions, await pm.blockers("qa")) == (False, [])


async def _failures(pm, worker, *queues):
    """One incident for each queue."""
    for queue in queues:
        task = await pm.post("/v1/tasks", title="Build", queue=queue)
        await worker.run(task.id, "failed")


def _ticks(shown):
    return shown.having("input", "value", name="incident")


async def test_several_incidents_are_decided_at_the_counts_that_were_seen_or_not_at_all(console, pm, worker):
    async def states():
        return [incident.state for incident in await pm.list("/v1/incidents")]

    await _failures(pm, worker, "a", "b", "c")
    shown = await console.open("/console/incidents")
    await _failures(pm, worker, "b")
    for button in ("acknowledge_selected", "close_selected", "recover_selected"):
        refused = await console.press(shown, button, incident=_ticks(shown), reason="A bad deploy.")
        assert (refused.status, "occurrences is 2, not 1" in refused.text) == (409, True), button
        assert "A bad deploy." in refused.text
        assert refused.having("input", "value", checked=None) == _ticks(shown)[::2]
    for wrong in ([], ["inc_1"], ["a b:1"], [f"inc_{n}:1" for n in range(51)]):
        assert (await console.press(shown, "close_selected", incident=wrong)).status == 422
    assert await states() == ["detected"] * 3

    shown = await console.press(refused, "acknowledge_selected", incident=_ticks(refused)[:2])
    await console.press(shown, "close_selected", incident=_ticks(shown)[1:])
    assert await states() == ["acknowledged", "closed", "closed"]


async def test_several_incidents_are_recovered_each_under_its_own_grant(server, browser, pm, worker):
    await pm.create("twice", stall_seconds=5)
    await worker.claim("twice")
    await server.lapse(6)
    await server.lapse()
    await _failures(pm, worker, "a", "b")
    await browser.sign_in(pm)
    shown = await browser.open("/console/incidents")
    assert len(_ticks(shown)) == 4

    preview = await browser.press(shown, "recover_selected", incident=_ticks(shown))
    await browser.sign_out()
    preview = await browser.sign_in(pm, (await browser.open(preview.address)).address)
    assert "Request a grant for 3 tasks" in preview.text
    await _failures(pm, worker, "a")
    assert (await browser.press(preview, "recover", reason="Go on.")).status == 409
    assert await pm.list("/v1/grants") == []

    shown = await browser.open("/console/incidents")
    preview = await browser.press(shown, "recover_selected", incident=_ticks(shown))
    assert len(_rows(await browser.press(preview, "recover", reason="Go on."))) == 3
    grants = await pm.list("/v1/grants")
    assert sorted(len(grant.tasks) for grant in grants) == [1, 1, 2]
    assert len({grant.incident_id for grant in grants}) == 3


async def test_a_forced_stop_is_unconfirmed_wherever_it_shows(server, console, admin, worker):
    await hourly_runs(server, worker, nightly="r")
    (run,) = await admin.list("/v1/tasks")
    await admin.create("next", prerequisites=[{"task": run.id}])
    await admin.post(f"/v1/tasks/{run.id}/stop")

    page = await console.open(f"/console/tasks/{run.id}")
    forced = await console.press(page, "stop", force="true", reason="Hung.")
    assert forced.having("div", "class", id="notice") == ["banner warn"]
    for address in ("", "/tasks", "/tasks/next", "/tasks/next/graph", f"/tasks/{run.id}"):
        assert "stopped, unconfirmed" in (await console.open(f"/console{address}")).text, address
    overview = await console.open("/console")
    assert overview.having("a", "href", **{"class": "slot warn is-unconfirmed"})
    assert "is stopped, unconfirmed" in (await admin.status("next")).blockers[0].detail
    (tally,) = (await admin.get("/v1/summary")).schedules[0].tallies
    assert (tally.unconfirmed, tally.light) == (True, "red")

    await console.do(f"/console/tasks/{run.id}", "check_stop", reason="The process is gone.")
    assert (await admin.get("/v1/summary")).schedules[0].light == "yellow"


async def test_a_hung_worker_is_stalled_and_only_one_that_owes_nothing_has_left(
    server, console, admin, worker
):
    for node, lease in {"hung": 600, "working": 600, "dead": 5, "forced": 600, "finished": 600}.items():
        await admin.create(node, lease_seconds=lease, stall_seconds=30 if node == "hung" else None)
        assignment = await worker.claim(node, node=node)
    await worker.report(assignment)
    await admin.post("/v1/tasks/forced/stop", force=True, reason="No answer.")
    await server.lapse(100)

    assert {one.node: (one.state, one.verdict) for one in await admin.list("/v1/workers")} == {
        "hung": ("busy", "stalled"),
        "working": ("busy", "busy"),
        "dead": ("gone", "gone"),
        "forced": ("gone", "gone"),
        "finished": ("gone", "left"),
    }
    shown = await console.open("/console")
    assert all(count in shown.text for count in ("2 gone", "1 stalled", "1 busy", "1 left"))
    assert "on finished" not in shown.text


async def test_an_observer_lands_in_its_own_workspace_and_hears_of_no_other(server, browser, admin):
    for name in ("team-a", "team-b", "team-c"):
        await admin.within(name).create("build", title=f"Build of {name}")
    observer = await server.actor("watcher", "observer", workspace="team-b")
    await admin.within("team-c").put("/v1/principals/watcher/access", roles=["observer"])

    landed = await browser.sign_in(observer.within(None))
    assert landed.address == (await browser.open("/console")).address == "/console?workspace=team-b"
    assert "/console?workspace=team-c" in landed.links
    assert "team-a" not in landed.response.text
    assert "No channel hears of incidents here" in landed.text
    assert "Workspaces whose" not in landed.text

    for address in ("/console?workspace=team-a", "/console/tasks/build"):
        refused = await browser.open(address)
        assert (refused.status, "/console?workspace=team-b" in refused.links) == (403, True)


async def test_an_empty_consoles_commands_work_when_pasted(server, browser, admin, tmp_path):
    async def paste(block):
        variables = environment(REQUAL_TOKEN=admin.token, REQUAL_DATA_DIR=str(tmp_path))
        variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
        shell = await asyncio.create_subprocess_exec(
            "sh", "-ec", unescape(block), env=variables, cwd=tmp_path
        )
        assert await shell.wait() == 0, block

    empty = await browser.press(await browser.sign_in(admin.within("team-b")), "create_workspace")
    for block in findall("<pre[^>]*>(.*?)</pre>", empty.response.text, DOTALL):
        await paste(block)
    (task,) = await admin.within("team-b").list("/v1/tasks")
    assert (task.title, task.outcome) == ("My first task", "succeeded")


async def test_a_filters_mistake_stands_beside_it_and_previous_retraces_the_pages(console, admin):
    await admin.post("/v1/tasks/batch", tasks=[{"id": f"t{n:03}", "title": "Build"} for n in range(101)])
    shown = await console.open("/console/tasks", queue="night shift", search="build")
    assert (shown.status, "Queue: takes letters" in shown.text) == (422, True)
    assert shown.having("input", "value", **{"aria-invalid": "true"}) == ["night shift"]
    assert shown.having("input", "value", name="search") == ["build"]

    pages = [await console.open("/console/tasks?order=oldest")]
    for way in ("next", "next", "prev", "prev"):
        pages.append(await console.open(*pages[-1].having("a", "href", rel=way)))
    assert [_rows(page)[0] for page in pages] == ["t000", "t050", "t100", "t050", "t000"]
    assert pages[-1].address == pages[0].address


async def test_the_overview_opens_with_what_happened_since_the_last_visit(server, console, admin, worker):
    async def recap(**options):
        text = (await console.http.get("/console", **options)).text
        return findall("<b>([^<]+)", text.partition('class="tiles recap"')[2])[:5]

    async def fail_once(task, **terms):
        await admin.create(task, review="waived", backoff_seconds=0, **terms)
        await worker.run(task, "failed")

    await admin.create("earlier", review="waived")
    await worker.run("earlier", usage={"cost_usd": 100})
    for task in ("overnight", "reworked", "unreviewed"):
        await admin.create(task, lease_seconds=7200)
    overnight = await worker.claim("overnight")
    await server.advance(5)
    assert await recap() == ["1", "0", "0", "$100.00", "0"]

    await server.advance(3600)
    await admin.review(await worker.report(overnight, usage={"cost_usd": 2}))
    await admin.review(await worker.run("reworked"), "reject", comment="Again.")
    await worker.run("unreviewed")
    await fail_once("retried", max_attempts=2)
    await fail_once("hopeless", max_attempts=2)
    await worker.run("hopeless", "failed")
    await fail_once("by-hand", queue="nightly")
    terms = {"scope": {"queues": ["nightly"]}, "automatic": ["failure"], "backoff_seconds": 1}
    grant = await admin.post("/v1/grants", reason="Nightly.", **terms)
    await admin.post("/v1/recoveries", grant_id=grant.id)
    await fail_once("automatic", queue="nightly")
    await server.advance(5)
    for task in ("reworked", "retried", "by-hand", "automatic"):
        await worker.run(task, usage={"cost_usd": 0.25})

    await recap(headers={"Requal-Refresh": "1"})  # a tab that was left open
    assert await recap() == await recap() == ["4", "1", "2", "$3.00", "3"]
    assert (await recap(params={"hours": 24}))[0] == "5"


async def test_waiting_children_hide_no_trouble_from_the_overview(console, admin, worker):
    await admin.create("broken")
    await worker.run("broken", "failed")
    await admin.create("plan", budget={"cost_usd": 5}, delegation={"max_tasks": 600})
    await delegate(worker, await worker.claim("plan"), *(child(f"part{n}") for n in range(510)))
    assert "1task needs attention" in (await console.open("/console")).text

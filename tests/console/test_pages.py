from requal.api.app import App
from tests.console.scenes import a_bad_morning, everything_written_as

MARKUP = '"\'></textarea></title></svg><x-evil onclick="go()">{{7*7}}\u202e&amp;'
AS_SHOWN = "<x-evil onclick="


async def test_markup_and_direction_changes_stay_text_in_every_field(server, console):
    for page in [
        *await everything_written_as(MARKUP, server),
        "/console/sign-in?next=/console?workspace=<x-evil onclick=>",
    ]:
        shown = await console.open(page)
        assert shown.status == 200, page
        assert not [
            tag for tag, attributes in shown.elements if tag == "x-evil" or "onclick" in attributes
        ], page
        assert AS_SHOWN in shown.text + "".join(shown.having("input", "value")), page
        assert "\u202e" not in shown.response.text, page

    searched = await console.open("/console/tasks", search=MARKUP)
    assert searched.having("input", "value", name="search") == [MARKUP]


async def test_every_link_leads_to_a_page_that_loads_nothing_from_elsewhere(server, console):
    await a_bad_morning(server)
    seen, waiting = set(), ["/console"]
    while waiting:
        shown = await console.open(waiting.pop())
        headers = shown.response.headers
        assert shown.status == 200, shown.address
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["cache-control"] == "no-store") != ("/static/" in shown.address)
        found = {one[name] for _, one in shown.elements for name in ("href", "src") if name in one}
        assert all(link[0] in "/#" and not link.startswith("//") for link in found)
        ids = [one["id"] for _, one in shown.elements if "id" in one]
        assert len(ids) == len(set(ids)), shown.address
        assert {link[1:] for link in found if link[0] == "#"} <= set(ids), shown.address
        new = {link.partition("#")[0] for link in found} - seen - {"", "/openapi.json"}
        seen |= new
        waiting += new
    assert {link.split("/")[2] for link in seen if link.count("/") == 3} >= {
        *("tasks", "incidents", "grants", "operations", "reports", "static")
    }


async def test_a_task_shows_its_facts_its_edges_and_the_reports_that_it_bound(server, console, admin):
    await a_bad_morning(server)
    shown = await console.open("/console/tasks/e2e")

    for fact in ("Liveness lost", "Eligibility ineligible", "Dependencies stale", "Acceptance none"):
        assert fact in shown.text
    for edge in ("api succeeded: bound", "web succeeded: stale"):
        assert f"e2e needs {edge}" in shown.text
    for edge in ("e2e succeeded: waiting", "docs succeeded: satisfied"):
        assert f"qa needs {edge}" in shown.text

    (attempt,) = await admin.list("/v1/tasks/e2e/attempts")
    timeline = shown.response.text.partition('id="timeline"')[2]
    superseded = {}
    for binding in attempt.release.bindings:
        assert f'href="/console/reports/{binding.report_id}"' in timeline
        report = await console.open(f"/console/reports/{binding.report_id}")
        superseded[binding.task] = "This report is superseded" in report.text
    assert superseded == {"api": False, "web": True}


async def test_idle_workers_show_only_when_asked_for(server, console, worker):
    await worker.pull(node="quiet-node")
    await server.advance(1)
    shown = await console.open("/console")
    assert "quiet-node" not in shown.text
    (link,) = [link for link in shown.links if "idle=" in link]
    assert "worker on quiet-node" in (await console.open(link)).text


async def _through_all_pages(console, address, found_on):
    found = []
    while address:
        shown = await console.open(address)
        found += found_on(shown)
        address = next(iter(shown.having("a", "href", rel="next")), None)
    return found


def _task_ids(shown):
    return [link.rpartition("/")[2] for link in shown.having("a", "href", **{"class": "name"})]


async def test_filters_hold_from_page_to_page(console, admin, worker):
    specs = [{"id": f"t{n:03}", "title": f"Parity {n % 2}", "queue": f"q{n // 100}"} for n in range(120)]
    await admin.post("/v1/tasks/batch", tasks=specs)
    await worker.run("t007", "failed")
    for query, expected in {
        "search=parity+1&state=&queue=": [f"t{n:03}" for n in range(119, 0, -2)],
        "queue=q0&order=oldest": [f"t{n:03}" for n in range(100)],
        "attention=true": ["t007"],
        "state=failed": ["t007"],
        "assignee=nobody": [],
    }.items():
        assert await _through_all_pages(console, f"/console/tasks?{query}", _task_ids) == expected, query


async def test_a_long_timeline_and_a_large_graph_are_shown_in_parts(console, admin, worker):
    chain = [
        {"id": f"t{n}", "title": "Step", "prerequisites": [{"task": f"t{n - 1}"}][:n]} for n in range(40)
    ]
    await admin.post("/v1/tasks/batch", tasks=chain)
    attempt = await worker.claim("t0")
    for number in range(60):
        await worker.act(attempt, "questions", text=f"Question {number}")

    events = await _through_all_pages(console, "/console/tasks/t0", lambda shown: shown.having("li", "id"))
    assert events == [f"event-{seq}" for seq in range(62, 0, -1)]

    def drawn(shown):
        return len(shown.having("a", "href", **{"class": "node"}))

    near = await console.open("/console/tasks/t20")
    assert (drawn(near), "/console/tasks/t20/graph" in near.links) == (16, True)
    assert drawn(await console.open("/console/tasks/t20/graph")) == 40


async def test_empty_pages_say_how_to_begin_and_bad_addresses_say_what_is_wrong(console, admin):
    for page, words in {
        "": "requal tasks create",
        "/tasks": "requal tasks create",
        "/inbox": "Nothing awaits you",
        "/incidents": "nothing to set up",
    }.items():
        assert words in (await console.open(f"/console{page}")).text

    await admin.create("a")
    for page, (status, words) in {
        "/nowhere/at/all": (404, "no such page"),
        "/tasks/b": (404, "There is no task 'b'"),
        "/incidents/b": (404, "There is no incident 'b'"),
        "/tasks/a%00": (422, "id: takes letters"),
        "/tasks?cursor=%00": (422, "cursor: holds U+0000"),
        "/tasks?state=sleeping": (422, "State: Input should be"),
        "/tasks?workspace=a+b": (422, "workspace: takes letters"),
        "/tasks/a?timeline=x": (422, "The cursor is not one"),
        "/recover": (422, "give tasks"),
    }.items():
        shown = await console.open(f"/console{page}")
        assert (shown.status, words in shown.text) == (status, True), page

    page = await console.open("/console/tasks/a")
    for typed, status in (
        ({"reason": "x" * 300_000}, 413),
        ({"reason": "\x00"}, 422),
        ({"do": "dance"}, 422),
    ):
        assert (await console.press(page, "stop", **typed)).status == status


async def test_the_api_reference_needs_no_token_and_the_spec_has_no_page(browser):
    spec = (await browser.http.get("/openapi.json")).json()
    assert spec["paths"].keys() == App(None).openapi()["paths"].keys()
    shown = await browser.open("/docs")
    routes = {route["operationId"] for methods in spec["paths"].values() for route in methods.values()}
    assert routes <= set(shown.having("details", "id"))
    assert 'curl -X POST "$REQUAL_URL/v1/tasks/$TASK_ID/stop"' in shown.text

from urllib.parse import urlencode

from tests.harness.actors import Actor


async def test_an_alerts_link_survives_signing_in_and_keeps_its_workspace(server, browser):
    lead = await server.actor("lead", "coordinator", workspace="acme")
    await lead.create("build:1", title="Only in acme")

    asked = await browser.open("/console/tasks/build:1?workspace=acme")
    assert asked.having("input", "value", name="workspace") == ["acme"]
    shown = await browser.sign_in(lead, asked.address)

    assert shown.address == "/console/tasks/build:1?workspace=acme"
    assert "Only in acme" in shown.text
    assert all("workspace=acme" in link for link in shown.links if link.startswith("/console"))
    elsewhere = await browser.open("/console/tasks/build:1")
    assert elsewhere.status == 403
    assert "Switch" in elsewhere.text


async def test_an_admin_is_asked_before_a_mistyped_workspace_is_made(browser, admin):
    async def names():
        return [workspace.name for workspace in await admin.list("/v1/workspaces")]

    await admin.within("prod").create("dev")
    asked = await browser.sign_in(admin.within("prdo"))
    assert (asked.status, asked.actions) == (404, {"create_workspace"})
    assert "/console?workspace=prod" in asked.links
    form = asked.form("create_workspace")
    await browser.post(form["action"], {**form["fields"], "do": "pause_queue"})
    assert await names() == ["default", "prod"]

    assert (await browser.press(asked, "create_workspace")).status == 200
    assert await names() == ["default", "prdo", "prod"]


async def test_signing_in_never_leads_out_of_the_console(browser, admin):
    for given in (
        *("https://elsewhere.invalid/console", "//elsewhere.invalid", "/\\elsewhere.invalid", "/v1/me"),
        *("/console/..//elsewhere.invalid", "/console/%2e%2e/v1/me", "/console/x\r\nSet-Cookie: a=b"),
        *("/consoles", "javascript:alert(1)", "/console/sign-out"),
    ):
        address = f"/console/sign-in?{urlencode({'next': given})}"
        answer = await browser.http.post(address, data={"token": admin.token}, follow_redirects=False)
        assert answer.headers["location"] == "/console", given


async def test_the_cookie_is_out_of_reach_of_scripts_and_of_the_api(server, browser, admin):
    shown = await browser.sign_in(admin)
    cookie = shown.response.history[0].headers["set-cookie"]
    assert {"HttpOnly", "Path=/console", "SameSite=lax"} <= set(cookie.split("; "))
    assert "Secure" not in cookie
    assert admin.token not in shown.response.text

    forced = await server.http.get("/v1/me", headers={"Cookie": cookie.partition(";")[0]})
    assert forced.status_code == 401

    behind_tls = {"Origin": server.url.replace("http:", "https:")}
    again = await browser.http.post(
        "/console/sign-in", data={"token": admin.token}, headers=behind_tls, follow_redirects=False
    )
    assert "Secure" in again.headers["set-cookie"]


async def test_only_a_principals_live_token_signs_in(server, browser, admin, worker):
    await admin.create("a")
    attempt = worker.holding(await worker.claim("a"))
    for actor, why in (
        (Actor(None, "rq_wrong"), "unknown, expired or revoked"),
        (Actor(None, "caf\u00e9\x00"), "unknown, expired or revoked"),
        (attempt, "an attempt's token"),
        (worker.within("acme"), "no access to workspace 'acme'"),
        (worker.within("no such name"), "workspace: takes letters"),
    ):
        shown = await browser.sign_in(actor)
        assert why in shown.text
        assert actor.token not in shown.response.text
        assert not browser.http.cookies

    assert (await browser.sign_in(worker)).address == "/console"
    (token,) = (await admin.get("/v1/principals/worker")).tokens
    await admin.post(f"/v1/tokens/{token.id}/revoke")
    assert (await browser.open("/console/tasks")).address.startswith("/console/sign-in")


async def test_a_token_of_any_printable_characters_works_until_signing_out(server, browser):
    odd = Actor(None, 'a;b"c,d\\e%41' * 3)
    await server.replica.ensure_principal("odd", ["observer"], odd.token)
    shown = await browser.sign_in(odd)
    assert "odd in default" in shown.text

    assert (await browser.post("/console/sign-out", {})).status == 403
    (form,) = [form for form in shown.forms if form["action"] == "/console/sign-out"]
    await browser.post(form["action"], form["fields"])
    assert (await browser.open("/")).address.startswith("/console/sign-in")


async def test_a_forged_form_does_nothing(server, console, admin, pm):
    await admin.create("a")
    await console.sign_in(pm)
    pms_ticket = (await console.open("/console/tasks/a")).form("stop")["fields"]["ticket"]
    await console.sign_in(admin)
    page = await console.open("/console/tasks/a")

    for forgery in (
        {"ticket": ""},
        {"ticket": "\u00e9.0"},
        {"ticket": pms_ticket},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
        {"headers": {"Origin": "http://elsewhere.invalid"}},
        {"headers": {"Origin": "null"}},
    ):
        refused = await console.press(page, "stop", **forgery)
        assert (refused.status, "forged_form" in refused.text) == (403, True), forgery
    await console.open("/console/tasks/a", do="stop", **page.form("stop")["fields"])
    assert (await admin.status("a")).state == "inbox"

    planted = await console.post("/console/sign-in", {"token": pm.token}, {"Sec-Fetch-Site": "cross-site"})
    assert planted.status == 403
    assert "admin in default" in (await console.press(page, "stop", {"Origin": server.url})).text
    assert (await admin.status("a")).state == "stopped"

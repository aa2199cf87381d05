import asyncio
import os
import re
import sys
import time
from subprocess import PIPE

import pytest
from playwright.async_api import expect

from tests.harness.actors import Actor
from tests.harness.traces import all_traces
from tests_heavy.console.chromium import chromium
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS

ANA = "/v1/principals/ana@example.com"
FINANCE = "/Finance Team"

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


async def status_of(server, token):
    return (await Actor(server.http, token).send("GET", "/v1/me")).status_code


async def proposal(admin, worker, *approvers):
    rule = {"target": "bank", "action": "refund", "decision": "approve", "approvers": approvers}
    await admin.post("/v1/policies", **rule)
    await admin.create("pay")
    attempt = (await worker.claim("pay")).attempt
    path = f"/v1/attempts/{attempt.id}/operations"
    return await worker.post(path, key="refund", target="bank", action="refund", arguments={"amount": 5})


async def test_a_person_approves_in_a_real_browser_and_signs_in_a_terminal(server, worker, plan, tmp_path):
    operation = await proposal(server.admin, worker, "finance")
    await plan("ana", [FINANCE])
    environment = {"PATH": os.environ["PATH"], "REQUAL_DATA_DIR": str(tmp_path)}

    def requal(*words):
        return asyncio.create_subprocess_exec(
            sys.executable, "-m", "requal", *words, env=environment, stdout=PIPE, stderr=PIPE
        )

    async with chromium() as browser:
        page = await browser.new_page(base_url=server.url)

        async def sign_on(address):
            await page.goto(address)
            await page.get_by_role("link", name="single sign-on").click()
            await page.get_by_label("Login").fill("ana")
            await page.get_by_role("button", name="Go").click()

        await sign_on(f"/console/operations/{operation.id}")
        await page.get_by_role("button", name="Approve").click()
        await expect(page.get_by_role("status")).to_be_visible(timeout=20_000)

        login = await requal("login", "--no-browser", "--url", server.url, "--timeout", "90")
        link, code = [(await login.stderr.readline()).decode().split()[-1] for _ in range(2)]
        await sign_on(link)
        await page.get_by_label("The code in your terminal").fill(code)
        await page.get_by_role("button", name="Confirm").click()
        assert (await login.communicate())[0].decode() == f"Signed in to {server.url} as ana@example.com.\n"
        assert b"approver" in (await (await requal("whoami")).communicate())[0]

        await page.goto("/console/inbox")
        (cookie,) = [each for each in await page.context.cookies() if each["name"] == "requal_token"]
        await page.locator("details.account summary").click()
        await page.get_by_role("button", name="Sign out").click()
        await page.wait_for_url(re.compile("/console/sign-in"))

    assert await status_of(server, cookie["value"]) == 401
    assert b"has ended" in (await (await requal("whoami")).communicate())[1]
    actors = {event.kind: event.actor for event in (await server.admin.get("/v1/events"))["items"]}
    assert actors["operation.approved"] == actors["principal.signed_on"] == "ana@example.com"


async def test_what_the_provider_gets_wrong_is_refused_by_name(server, browser, sign_on):
    past = int(time.time()) - 3600
    for faults, why in (
        ({"claims": {"iss": "http://localhost/another"}}, "'iss'"),
        ({"claims": {"aud": "another-client"}}, "'aud'"),
        ({"claims": {"nonce": "another"}}, "'nonce'"),
        ({"claims": {"nonce": None}}, "'nonce'"),
        ({"claims": {"iat": past - 60, "exp": past}}, "expired"),
        ({"claims": {"sub": "ben"}}, "sub does not match"),
        ({"wrong_key": True}, "bad_signature"),
        ({"header": {"alg": "none"}}, "algorithm"),
        ({"profile": {"email_verified": False}}, "not verified your email"),
        ({"profile": {"email": None}}, "'email' is missing"),
        ({"profile": {"email": "a" * 129}}, "up to 128 characters"),
    ):
        shown = await sign_on("ana", ["platform"], **faults)
        assert (shown.status, browser.session) == (401, None), faults
        assert why in shown.text, faults
    assert await server.count("principals") == 1

    # The same way of altering a token, with nothing wrong in it. What the token says needs no further call.
    shown = await sign_on("ana", [], claims={"email": "ana@example.com", "groups": "dev"})
    assert "ana@example.com in default" in shown.text


async def test_an_answer_counts_once_and_only_in_the_browser_that_asked(server, browser, plan, settings):
    await plan("ana", ["dev"])
    asked = await browser.open("/console/sign-on")
    step = await browser.http.post(asked.response.url, data={"login": "ana"}, follow_redirects=False)
    answer = (await browser.http.send(step.next_request, follow_redirects=False)).next_request.url
    cookie = {"Cookie": f"requal_sign_on={browser.http.cookies['requal_sign_on']}"}

    for address in (answer.copy_set_param("state", "\u00e9"), answer.copy_remove_param("state")):
        assert "its state is not" in (await browser.open(address)).text
    assert "its state is not" in (await server.http.get(answer)).text
    assert browser.session is None

    other = await server.another(**settings, public_url=server.url)
    assert (await other.http.get(answer.raw_path.decode(), headers=cookie)).status_code == 303
    assert "invalid_grant" in (await server.http.get(answer, headers=cookie)).text


async def test_an_unmapped_person_is_refused_and_leaves_no_record(server, browser, sign_on, caplog):
    events = await server.count("events")
    for groups in (["sales", "Platform", {"dev": 1}], [], None):
        shown = await sign_on("eve", groups)
        assert (shown.status, browser.session) == (403, None)
        assert "eve@example.com is in no group that has access" in shown.text
    assert await server.count("events") == events
    assert "eve@example.com is in no group" in caplog.text


async def test_leaving_a_group_holds_within_the_hour_or_at_the_next_sign_on(server, browser, sign_on, worker):
    operation = await proposal(server.admin, worker, "finance", "ben")
    await sign_on("ana", [FINANCE, "dev", "acme-dev"])
    first = Actor(server.http, browser.session)
    assert {
        (a.workspace, *a.roles, a.permission, *a.groups) for a in (await server.admin.get(ANA)).access
    } == {
        ("default", "approver", "coordinator", "workspace-write", "dev", "finance"),
        ("acme", "coordinator", "workspace-write", "acme-dev"),
    }

    await sign_on("ana", ["dev", "finance", "ben"])  # groups that anybody might have made
    approval = {"digest": operation.digest}
    assert (
        await first.send("POST", f"/v1/operations/{operation.id}/approve", json=approval)
    ).status_code == 403
    assert (await first.within("acme").send("GET", "/v1/me")).status_code == 403

    await server.advance(3600 - 60)
    assert await status_of(server, browser.session) == 200
    await server.advance(60)
    assert await status_of(server, browser.session) == 401

    await sign_on("ana", ["dev"])
    last = browser.session
    assert (await sign_on("ana", [])).status == 403
    assert await status_of(server, last) == 403


async def test_a_person_gets_no_token_or_access_that_would_outlast_their_groups(server, browser, sign_on):
    await sign_on("ana", ["platform"])
    ana = Actor(server.http, browser.session)
    for method, path, body in (("POST", "tokens", {}), ("PUT", "access", {"roles": ["admin"]})):
        assert "uses single sign-on" in (await ana.send(method, f"{ANA}/{path}", json=body)).text
    traces = await all_traces(server)
    assert ana.token not in traces and "the-client-secret" not in traces


async def test_a_name_stays_with_its_person_until_an_admin_frees_it(server, browser, sign_on):
    admin = server.admin
    await server.actor("ana@example.com", "admin")
    assert "belongs to another principal" in (await sign_on("ana", ["dev"])).text
    await admin.delete(f"{ANA}/access")
    assert (await sign_on("ana", ["dev"])).status == 409  # its token would get her access
    await admin.post(f"/v1/tokens/{(await admin.get(ANA)).tokens[0].id}/revoke")

    assert "Roles: approver, coordinator" in (await sign_on("ana", ["dev"])).text
    assert (await sign_on("eve", ["dev"], {"email": "Ana@Example.com"})).status == 409
    assert "ana@example.com in" in (await sign_on("ana", ["dev"], {"email": "new@example.com"})).text
    shown = await sign_on("pat", ["acme-dev"], {"email": "Pat.O'Neil@example.com"})
    assert "pat.o_neil@example.com in acme" in shown.text


async def test_a_provider_that_fails_is_explained_and_tokens_still_work(server, browser, sign_on, settings):
    down = await sign_on("ana", ["dev"], down=True)
    assert (down.status, "provider cannot be reached" in down.text) == (502, True)
    assert "admin in default" in (await browser.sign_in(server.admin, down.forms[0]["action"])).text

    for wrong, why in (
        ({"oidc_client_secret": "wrong"}, "invalid_client"),
        ({"oidc_issuer": settings["oidc_issuer"].replace("localhost", "127.0.0.1")}, "mismatching_issuer"),
    ):
        other = await server.another(**{**settings, **wrong})
        assert why in (await sign_on("ana", ["dev"], at=other.url)).text

    asked = await browser.open("/console/sign-on")
    assert "answered access_denied" in (await browser.post(asked.response.url, {"login": "nobody"})).text


async def test_behind_tls_the_cookies_are_secure(server, settings, plan):
    await plan("ana", [])
    other = await server.another(**settings, public_url="https://requal.example.com")
    answer = await other.http.get("/console/sign-on")
    assert "Secure" in answer.headers["set-cookie"]
    assert "redirect_uri=https%3A%2F%2Frequal.example.com%2Fconsole" in answer.headers["location"]

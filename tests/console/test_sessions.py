import asyncio

from requal.contract import limits
from requal.contract.tokens import hash_token, login_code, new_token
from tests.console.support import Browser
from tests.harness.actors import Actor


async def works(server, token):
    return (await Actor(server.http, token).send("GET", "/v1/me")).status_code == 200


async def session_of(browser, actor):
    await browser.sign_in(actor)
    return browser.session


async def terminal_of(browser):
    token = new_token()
    await browser.do(f"/console/login?key={hash_token(token)}", "confirm", code=login_code(hash_token(token)))
    return token


async def test_signing_out_ends_a_copied_cookie_and_its_terminals_but_nothing_else(server, browser, pm):
    elsewhere, copied = await session_of(browser, pm), await session_of(browser, pm)
    terminal = await terminal_of(browser)
    assert await works(server, copied) and await works(server, terminal)

    await browser.sign_out()

    assert not await works(server, copied) and not await works(server, terminal)
    assert await works(server, pm.token) and await works(server, elsewhere)


async def test_a_cookie_that_holds_the_token_itself_signs_out_without_revoking_it(server, browser, admin):
    browser.http.cookies.set("requal_token", admin.token)  # as the first release wrote it
    await browser.sign_out()
    assert await works(server, admin.token)


async def test_a_session_lasts_a_week_and_never_longer_than_its_token(server, browser, admin, pm):
    brief = await session_of(browser, await server.actor("brief", "observer", token_ttl_seconds=3600))
    usual = await session_of(browser, pm)

    await server.advance(3600)
    assert not await works(server, brief)
    await server.advance(limits.SESSION_SECONDS - 3600 - 120)
    assert await works(server, usual)
    await server.advance(120)
    assert not await works(server, usual)

    await server.advance(limits.SESSION_SECONDS)
    await browser.sign_in(pm)
    assert await server.count("tokens WHERE principal = 'pm'") == 2


async def test_sessions_end_with_the_grace_of_a_revoked_token(server, browser, admin, pm):
    session, terminal = await session_of(browser, pm), await terminal_of(browser)
    (token,) = (await admin.get("/v1/principals/pm")).tokens

    await admin.post(f"/v1/tokens/{token.id}/revoke", grace_seconds=300)

    assert await works(server, session) and await works(server, terminal)
    await server.advance(300)
    assert not await works(server, session) and not await works(server, terminal)


async def test_no_session_slips_past_a_revocation(server, admin, pm):
    (token,) = (await admin.get("/v1/principals/pm")).tokens

    async def sign_in():
        browser = Browser(server.url)
        async with browser.http:
            await browser.http.post("/console/sign-in", data={"token": pm.token}, follow_redirects=False)

    await sign_in()
    revocation = admin.post(f"/v1/tokens/{token.id}/revoke")
    await asyncio.gather(*(sign_in() for _ in range(4)), revocation, *(sign_in() for _ in range(4)))
    assert (await admin.get("/v1/principals/pm")).sessions == []


async def test_past_the_limit_the_oldest_session_ends(server, browser, admin, pm):
    oldest, second = await session_of(browser, pm), await session_of(browser, pm)
    for _ in range(limits.SESSIONS_PER_PRINCIPAL - 1):
        await browser.http.post("/console/sign-in", data={"token": pm.token}, follow_redirects=False)

    assert not await works(server, oldest) and await works(server, second)
    assert len((await admin.get("/v1/principals/pm")).sessions) == limits.SESSIONS_PER_PRINCIPAL
    await admin.post("/v1/principals/pm/tokens")  # they are not counted among its tokens


async def test_a_terminal_needs_its_code_typed_and_its_link_works_once(server, browser, pm):
    token = new_token()
    address, code = f"/console/login?key={hash_token(token)}", login_code(hash_token(token))
    asked = await browser.sign_in(pm, (await browser.open(address)).address)
    assert code not in asked.response.text

    assert "not the code" in (await browser.press(asked, "confirm", code="0000-0000")).text
    assert (await browser.press(asked, "confirm", code=code, ticket="")).status == 403
    assert (await browser.open("/console/login?key=abc")).status == 422
    assert not await works(server, token)

    assert "signed in as pm" in (await browser.press(asked, "confirm", code=code.replace("-", " "))).text
    assert (await Actor(server.http, token).delete("/v1/session")).ended
    assert (await browser.press(asked, "confirm", code=code)).status == 409
    assert not await works(server, token)


async def test_with_no_provider_there_is_no_sign_on(browser):
    assert "single sign-on" not in (await browser.open("/console/sign-in")).text
    for address in ("/console/sign-on", "/console/sign-on/callback"):
        assert "no single sign-on" in (await browser.open(address)).text

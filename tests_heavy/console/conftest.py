import pytest
from playwright.async_api import expect

from tests_heavy.console.chromium import DESKTOP, chromium, sign_in

expect.set_options(timeout=20_000)


@pytest.fixture
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def visit(server, browser):
    """Opens a page as someone. No page may throw, break its policy, or ask anything of another host."""
    faults = []

    async def visit(actor, address, **options):
        page = await browser.new_page(base_url=server.url, **{**DESKTOP, **options})
        page.on("pageerror", faults.append)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and faults.append(message)
        )
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request))
        await page.goto(address)
        if actor:
            await sign_in(page, actor.token)
        return page

    yield visit
    assert faults == []

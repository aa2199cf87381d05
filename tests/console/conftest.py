import pytest

from tests.console.support import Browser


@pytest.fixture
async def browser(server):
    browser = Browser(server.url)
    async with browser.http:
        yield browser


@pytest.fixture
async def console(browser, admin):
    """A browser in which the admin has signed in."""
    await browser.sign_in(admin)
    return browser

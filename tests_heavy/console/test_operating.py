import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from playwright.async_api import expect

from tests.console.scenes import lost_with_their_node
from tests_heavy.console.chromium import PHONE, sign_in


async def test_an_operator_clears_several_incidents_on_a_phone(server, visit, admin, pm, worker):
    await lost_with_their_node(server, pm, worker, "migrate")
    for queue in ("api", "web", "docs"):
        await pm.create(queue, queue=queue)
        await worker.run(queue, "failed")
    page = await visit(admin, "/console/incidents", **PHONE)
    notice = page.locator("#notice")

    await page.get_by_label("Select all").focus()
    await page.keyboard.press("Space")
    await page.keyboard.press("Enter")  # which must press no button
    await expect(page.get_by_text("4 selected")).to_be_in_viewport()
    await page.get_by_label("Note").fill("A bad deploy.")
    await pm.create("late", queue="docs")
    await worker.run("late", "failed")
    await page.get_by_role("button", name="Acknowledge").click()
    await expect(page.get_by_role("alert")).to_contain_text("its count of occurrences is 2, not 1")
    await expect(page.get_by_text("3 selected")).to_be_visible()
    await page.get_by_role("button", name="Acknowledge").click()
    await expect(notice).to_contain_text("are acknowledged")
    assert [one.note for one in await pm.list("/v1/incidents")] == [None] + ["A bad deploy."] * 3

    await page.get_by_label("Select all").check()
    await page.get_by_role("button", name="Recover…").click()
    await page.get_by_label("Why may this work go on?").fill("It is rolled back.")
    await page.get_by_role("button", name="Recover 5 tasks").click()
    await expect(notice).to_contain_text("Recovered")
    assert {task.state for task in await pm.list("/v1/tasks")} == {"inbox"}

    await page.get_by_role("link", name="Grants").click()
    await expect(page.get_by_role("link", name="It is rolled back.")).to_have_count(4)
    await expect(page.get_by_text("2 of 2 uses spent")).to_be_visible()
    assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


@asynccontextmanager
async def https_proxy(url, directory):
    """It ends TLS and adds no header, which tells the server the least. Yields its own URL."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=directory, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "cert", directory / "key")
    relays = set()

    async def copy(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65_536):
                writer.write(chunk)
        writer.transport.abort()

    async def relay(reader, writer):
        relays.add(asyncio.current_task())
        behind_reader, behind_writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        await asyncio.gather(copy(reader, behind_writer), copy(behind_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls) as proxy:
        yield f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        await asyncio.gather(*relays)


async def test_behind_an_https_proxy_a_person_signs_in_switches_workspace_and_acts(server, browser, tmp_path):
    lead = await server.actor("lead", "coordinator", workspace="team-b")
    await server.admin.within("team-c").put("/v1/principals/lead/access", roles=["coordinator"])
    await lead.within("team-c").create("build")

    async with (
        https_proxy(server.url, tmp_path) as url,
        await browser.new_context(base_url=url, ignore_https_errors=True) as context,
    ):
        page = await context.new_page()
        await page.goto("/")
        await sign_in(page, lead.token)
        await expect(page).to_have_url(f"{url}/console?workspace=team-b")
        await expect(page.locator("pre").first).to_contain_text(f"--url {url} --workspace team-b")

        await page.get_by_text("lead in team-b").click()
        await page.get_by_role("link", name="team-c").click()
        await page.get_by_text("Pause…").click()
        await page.get_by_role("button", name="Pause", exact=True).click()
        await expect(page.locator("#notice")).to_contain_text("The queue is paused")
        assert await lead.within("team-c").blockers("build") == ["queue_paused"]
        assert {cookie["secure"] for cookie in await context.cookies()} == {True}

        await page.get_by_text("lead in team-c").click()
        await page.get_by_role("button", name="Sign out").click()
        await expect(page).to_have_url(f"{url}/console/sign-in")
        assert "requal_token" not in [cookie["name"] for cookie in await context.cookies()]

from playwright.async_api import expect

from tests.console.scenes import everything_written_as
from tests_heavy.console.chromium import PHONE

MARKUP = (
    '"\'></textarea></title></svg><img data-evil src=x onerror="window.ran=1"><script>window.ran=1</script>'
)


async def test_markup_is_inert_in_every_field_even_with_no_policy_and_fits_a_phone(server, visit, admin):
    pages = await everything_written_as(MARKUP + "W" * 80, server)
    page = await visit(admin, "/console", bypass_csp=True, **PHONE)
    for address in pages:
        await page.goto(address)
        await page.evaluate("document.querySelectorAll('details:not(.menu)').forEach(one => one.open = true)")
        assert "<img data-evil src=x" in await page.locator("main").text_content(), address
        assert await page.evaluate("[window.ran, document.querySelector('[data-evil]')]") == [None, None], (
            address
        )
        width = await page.evaluate("document.documentElement.scrollWidth")
        assert width <= PHONE["viewport"]["width"], address


async def test_the_overview_refreshes_by_itself_and_says_when_it_cannot(server, visit, admin, pm, worker):
    await pm.create("a", title="Nightly build")
    page = await visit(None, "/console/sign-in")
    await page.clock.install()
    await page.get_by_label("Token").fill(pm.token)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Pause updates").wait_for()
    warning, tile = page.get_by_role("alert"), page.get_by_role("link", name="open incident")

    await tile.focus()
    await worker.run("a", "failed")
    await page.clock.run_for(5000)
    await expect(page.locator("#attention")).to_contain_text("Nightly build")
    await expect(tile).to_be_focused()

    await page.context.set_offline(True)
    await page.clock.run_for(5000)
    await expect(warning).to_contain_text("This page cannot refresh. Requal does not answer.")
    await page.context.set_offline(False)
    await page.clock.run_for(5000)
    await expect(warning).to_be_hidden()

    await admin.delete("/v1/principals/pm/access")
    await page.clock.run_for(5000)
    await expect(warning).to_contain_text("no access to this workspace")
    await page.context.clear_cookies()
    await page.clock.run_for(5000)
    await expect(page.get_by_label("Token")).to_be_visible()


async def test_a_refresh_keeps_what_is_being_typed(visit, admin, worker):
    await admin.create("a", title="Nightly build")
    page = await visit(admin, "/console")
    await page.get_by_text("Pause…").click()
    await page.get_by_label("Reason").fill("Half a thou")
    await worker.run("a", "failed")
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator("#attention")).to_contain_text("Nightly build")
    await expect(page.get_by_label("Reason")).to_have_value("Half a thou")

    await admin.create("b")
    await page.goto("/console/usage")
    queue = page.get_by_role("listitem").filter(has_text="Queue default")
    await queue.get_by_text("Change the limits…").click()
    await queue.get_by_label("Dispatches").fill("5")
    await page.keyboard.press("Enter")
    await expect(queue.get_by_label("In so many seconds")).to_be_focused()
    await admin.put("/v1/workspace", capacity=7)
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator("#today")).to_contain_text("running of 7")
    await expect(queue.get_by_label("Dispatches")).to_have_value("5")
    await expect(queue.get_by_text("In so many seconds: Field required.")).to_be_visible()


_LEAST_CONTRAST = """() => {
  const brush = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (brush.fillStyle of colours) brush.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...brush.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (one) => (one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : []);
  const hasText = (one) => [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  return [...document.querySelectorAll("body *:not(svg *)")].filter(hasText).map((one) => {
    const ratio = luminance([getComputedStyle(one).color]) / luminance(behind(one));
    return [Math.max(ratio, 1 / ratio), one.outerHTML];
  }).sort((a, b) => a[0] - b[0])[0];
}"""


async def test_text_stands_out_in_light_and_in_dark(server, visit, admin):
    await everything_written_as("Some words", server)
    page, backgrounds = await visit(admin, "/console"), set()
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        for address in (
            "/console",
            "/console/inbox",
            "/console/tasks",
            "/console/tasks/asks",
            "/console/policies",
        ):
            await page.goto(address)
            ratio, element = await page.evaluate(_LEAST_CONTRAST)
            assert ratio >= 4.5, (scheme, element)
        backgrounds.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


async def test_the_api_reference_works_with_no_token_and_no_other_host(visit):
    page = await visit(None, "/docs#create_task")
    route = page.locator("#create_task")
    await expect(route.get_by_text("curl -X POST")).to_be_visible()
    assert (
        len({(await one.bounding_box())["x"] for one in (await route.get_by_role("listitem").all())[:4]}) == 1
    )
    await route.get_by_role("link", name="Prerequisite").click()
    await expect(page.locator("#schema-Prerequisite").get_by_text('"accepted"')).to_be_visible()

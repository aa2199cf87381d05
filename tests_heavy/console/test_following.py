"""Whole jobs with a task's log, tree and limits, and with policy and its record."""

import re

from playwright.async_api import expect

from tests.console.scenes import refunds_behind_the_gateway
from tests.services.tasks.support import child, delegate
from tests_heavy.console.chromium import PHONE


async def test_an_operator_watches_a_task_run_out_of_money_and_lets_it_go_on(visit, pm, worker):
    await pm.create("plan", budget={"cost_usd": 1}, delegation={}, lease_seconds=3600)
    page = await visit(pm, "/console/tasks/plan", **PHONE)
    await page.evaluate("window.notReloaded = true")
    log = page.get_by_role("region", name="Log")
    await expect(log).to_be_hidden()

    held = await worker.claim("plan")
    await worker.act(held, "logs", lines=[*(f"step {number}" for number in range(100)), "<b>first</b>"])
    await log.scroll_into_view_if_needed()
    await expect(log.get_by_text("<b>first</b>")).to_be_in_viewport()

    await log.press("Home")
    await page.wait_for_function("() => document.querySelector('.log').scrollTop === 0")
    await worker.act(held, "logs", lines=["second"])
    await delegate(worker, held, child("dev", title="Fix the parser"))
    await expect(log).to_contain_text("second")
    await expect(page.locator("#tree")).to_contain_text("Fix the parser")
    assert await log.evaluate("box => box.scrollTop") == 0
    await page.get_by_role("button", name="Go to the end").click()
    await worker.act(held, "logs", lines=["third"])
    await expect(log.get_by_text("third")).to_be_in_viewport()

    await worker.act(held, "heartbeat", usage={"cost_usd": 1.25})
    await worker.act(held, "stopped")
    await expect(page.locator("#usage")).to_contain_text("$1.25 of $1.00: spent")
    assert await page.evaluate("window.notReloaded")
    blockers = page.locator("#blockers")
    await blockers.get_by_text("Raise the budget…").press("Enter")
    await page.keyboard.press("Tab")
    await page.keyboard.type("5")
    await page.keyboard.press("Enter")
    await expect(page.locator("#usage")).to_contain_text("$1.25 of $5.00")

    await worker.act(await worker.claim("plan"), "logs", lines=["going on"])
    await expect(log).to_contain_text("third\n[Attempt 2]\ngoing on")


async def test_an_auditor_tries_a_request_then_goes_from_its_target_to_the_record(server, visit):
    await refunds_behind_the_gateway(server)
    page = await visit(await server.actor("guest", "observer"), "/console/targets", **PHONE)
    await page.get_by_role("link", name="payments").click()
    await expect(page.locator(".heading")).to_contain_text("1 outcome unknown")

    await page.get_by_role("link", name="Its rules").click()
    arguments = page.get_by_role("textbox", name="Arguments")
    await page.get_by_role("textbox", name="Action").fill("POST /v1/refunds")
    await arguments.fill('{"body": {"amount": 250000}')
    await page.get_by_role("button", name="Try it").press("Enter")
    await expect(arguments).to_have_accessible_description(re.compile("is not JSON"))
    await expect(arguments).to_be_focused()
    await expect(arguments).to_be_in_viewport()
    await arguments.press("End")
    await page.keyboard.type("}")
    await page.get_by_role("button", name="Try it").press("Enter")
    await expect(page.get_by_text("It needs 2 approvals")).to_be_in_viewport()

    await page.get_by_role("navigation").get_by_role("link", name="Decisions").click()
    await page.get_by_label("Person").fill("ana")
    await page.get_by_role("combobox", name="Decision").select_option("operation.denied")
    await page.get_by_role("button", name="Filter").click()
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download these as CSV").click()
    _, row = (await (await download.value).path()).read_text().splitlines()
    assert "ten times the charge" in row

"""Photographs the console: `python -m scripts.console_screenshots [--all FOLDER]`.

It makes the README's picture again; or, with `--all`, every page, empty and full, on a desktop and on a
phone, in light and in dark. It needs the dev extra, and chromium on PATH.
"""

import argparse
import asyncio
import re
import tempfile
from itertools import product
from pathlib import Path

from playwright.async_api import Browser, Page

from tests.console.scenes import a_bad_morning, a_team_at_its_limits, hourly_runs, refunds_behind_the_gateway
from tests.harness.postgres import Cluster, running_cluster
from tests.harness.server import Server, serving
from tests_heavy.console.chromium import DESKTOP, PHONE, chromium, sign_in

README_PICTURE = Path(__file__).parent.parent / "docs/images/console.png"
LISTS = {"overview": "/console"} | {
    name: f"/console/{name}"
    for name in ("inbox", "incidents", "tasks", "grants", "policies", "targets", "decisions", "usage")
}
TASKS = ("e2e", "qa", "refund-881", "triage", "port", "parser", "printer", "errors")


async def signed_in(browser: Browser, server: Server, **options: object) -> Page:
    page = await browser.new_page(base_url=server.url, **options)
    await page.goto("/console")
    await sign_in(page, server.admin.token)
    return page


async def for_readme(browser: Browser, server: Server) -> None:
    await a_bad_morning(server)
    page = await signed_in(browser, server, **DESKTOP)
    await page.goto("/console/tasks/e2e")
    graph = await page.locator(".graph").bounding_box()
    clip = {
        "x": 0,
        "y": 0,
        "width": DESKTOP["viewport"]["width"],
        "height": graph["y"] + graph["height"] + 11,
    }
    await page.screenshot(path=README_PICTURE, full_page=True, clip=clip)


async def try_a_refund(page: Page) -> None:
    typed = {"Target": "payments", "Action": "POST /v1/refunds", "Arguments": '{"body": {"amount": 250000}}'}
    for label, text in typed.items():
        await page.get_by_role("textbox", name=label).fill(text)
    await page.get_by_role("button", name="Try it").click()
    await page.locator("#judgement").wait_for()


async def every_page(browser: Browser, server: Server, folder: Path, only: str | None) -> None:
    async def photograph(pages: dict[str, str]) -> None:
        for (device, options), scheme in product(
            {"desktop": DESKTOP, "phone": PHONE}.items(), ("light", "dark")
        ):
            page = await signed_in(browser, server, color_scheme=scheme, **options)
            for name, path in pages.items():
                if only and not re.fullmatch(only, name):
                    continue
                await page.goto(path)
                if name == "trial":
                    await try_a_refund(page)
                await page.screenshot(path=folder / f"{name}-{device}-{scheme}.png", full_page=name != "docs")
            await page.close()

    others = {"sign-in": "/console/sign-in", "missing": "/console/tasks/nothing", "docs": "/docs#create_task"}
    await photograph({f"empty-{name}": path for name, path in LISTS.items()} | others)
    cron = await server.actor("cron", "worker")
    await hourly_runs(
        server,
        cron,
        backup="ddddddmddddfdddddddd",
        digest="ddddddmddddddduudddu",
        sync="ddddddmddddddddddrss",
    )
    (undelivered, *_) = await cron.list("/v1/tasks", schedule="digest")
    scene = await a_bad_morning(server)
    approval = await refunds_behind_the_gateway(server)
    await a_team_at_its_limits(server)
    await photograph(
        {
            **LISTS,
            **{f"task-{id_}": f"/console/tasks/{id_}" for id_ in TASKS},
            **{kind: f"/console/{kind}s/{found.id}" for kind, found in scene.items()},
            "task-undelivered": f"/console/tasks/{undelivered.id}",
            "approval": f"/console/operations/{approval.id}",
            "target": "/console/targets/payments",
            "trial": "/console/policies",
            "standing-grant": "/console/grants/new",
            "graph": "/console/tasks/qa/graph",
            "recover": f"/console/recover?incident_id={scene.incident.id}",
        }
    )


async def run(cluster: Cluster, folder: Path | None, only: str | None) -> None:
    async with cluster.database() as dsn, serving(dsn, watchdog=True) as server, chromium() as browser:
        await (every_page(browser, server, folder, only) if folder else for_readme(browser, server))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="FOLDER")
    parser.add_argument("--only", metavar="PATTERN", help="of the pictures' names, such as 'task-.*'")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_cluster(Path(scratch)) as cluster:
        asyncio.run(run(cluster, given.all, given.only))

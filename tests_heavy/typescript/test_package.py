"""The tarball, its types, the page's example, and the client."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

from requal import __version__
from tests.client.support import DROP, overloaded, refusing_socket, reply
from tests.worker.test_batches import BUSY
from tests_heavy.typescript.support import PACKAGE, ROOT, said

PAGE = (ROOT / "docs" / "typescript.md").read_text(encoding="utf-8")


def test_it_installs_alone_under_the_projects_version(project):
    assert [path.name for path in (project / "node_modules").glob("[!.]*")] == ["requal"]
    assert (project / f"requal-{__version__}.tgz").name in PAGE
    assert json.loads((PACKAGE / "package.json").read_text())["version"] == __version__
    assert '"resolved"' not in (PACKAGE / "package-lock.json").read_text()


async def test_the_public_names_are_these(node):
    errors = ["EffectError", "Interrupted", "Refused", "RequalError", "Unreachable", "Yielded"]
    names = ["Client", "Failed", "NotApplied", "Received", "Result", "Worker", *errors]
    assert await said(await node('say(Object.keys(await import("requal")));')) == [sorted(names)]


async def test_the_types_hold_and_the_pages_example_runs_on_a_local_server(project, launch, server, tmp_path):
    (project / "crawl.mts").write_text(re.search(r"```ts\n(.*?)```", PAGE, re.DOTALL)[1])
    shutil.copy(Path(__file__).with_name("types.ts"), project)
    modules = PACKAGE / "node_modules"
    options = ["--strict", "--module", "nodenext", "--lib", "es2023", "--typeRoots", modules / "@types"]
    command = [modules / ".bin/tsc", *options, "--skipLibCheck", "crawl.mts", "types.ts"]
    await asyncio.to_thread(subprocess.run, command, cwd=project, check=True)

    worker = await server.actor("local", "worker")
    for name, line in {
        "url": server.url,
        "admin-token": server.admin.token,
        "worker-token": worker.token,
    }.items():
        (tmp_path / name).write_text(f"{line}\n")
    program = await launch("node", project / "crawl.mjs", REQUAL_URL="", REQUAL_TOKEN="")

    assert (await program.exit_code(), program.stdout, program.stderr) == (0, b"review\n", "")
    assert await server.count("attempts WHERE claimant = 'local'") == 1


async def test_bad_settings_are_refused_at_once_and_a_local_token_goes_nowhere_else(node, server, tmp_path):
    (tmp_path / "url").write_text(server.url)
    (tmp_path / "admin-token").write_text(server.admin.token)
    with refusing_socket() as (_, nobody):
        source = f"""
            await assert.rejects(new Worker(() => {{}}).run(), /There is no token/);
            assert.throws(() => new Client({{ url: "{nobody}" }}), /There is no token/);
            assert.throws(() => new Client({{ url: "http://me:secret@127.0.0.1" }}), /no user, password/);
            assert.throws(() => new Client({{ token: "a\\nb" }}), /character that no token has/);
            assert.throws(() => new Worker(() => {{}}, {{ concurrency: 0 }}), /concurrency must be/);
            const stranger = new Worker(() => {{}}, {{ token: "rq_0" }});
            await assert.rejects(stranger.run(), {{ code: "unauthenticated" }});
            const away = new Client({{ url: "{nobody}", token: "rq_0", retrySeconds: 0 }});
            await assert.rejects(away.get("/v1/me"), {{ mayHaveArrived: false, message: /ECONNREFUSED/ }});
            const path = {{ task_id: ".." }};
            await assert.rejects(away.get("/v1/tasks/{{task_id}}", {{ path }}), /is no task_id/);
            say((await new Client().get("/v1/me")).name);
        """
        assert await said(await node(source, REQUAL_URL="", REQUAL_TOKEN="")) == ["admin"]


async def test_the_client_repeats_what_is_safe_to_repeat_and_reads_every_page(node, admin, proxy):
    proxy.cue("/v1/tasks", DROP, overloaded(), reply(502, b"<html>"))
    proxy.cue("/secrets/KEY", DROP)
    done = {"status": "ok", "answer": {"id": "a"}}
    proxy.cue("/batch/stops", reply(200, {"items": [done, {"status": "refused", "problem": BUSY}]}))
    source = """
        const client = new Client();
        const ids = async (route, query) => {
          const found = [];
          for await (const item of client.list(route, { query })) found.push(item.id ?? item.kind);
          return found;
        };
        for (const id of "abc") await client.post("/v1/tasks", { body: { id, title: id } });
        const again = client.post("/v1/tasks", { body: { id: "a", title: "b" } });
        await assert.rejects(again, { code: "already_exists" });
        await assert.rejects(client.delete("/v1/secrets/{name}", { path: { name: "KEY" } }), Unreachable);
        const items = [{ task_id: "a" }, { task_id: "b" }];
        const stops = await client.post("/v1/batch/stops", { body: { items } });
        say(stops.items.map(({ answer }) => answer.id));
        say((await ids("/v1/tasks", { limit: 1, state: ["inbox", "active"] })).sort());
        const exported = await (await client.get("/v1/export")).text();
        say([(await ids("/v1/events", { limit: 2 })).length, exported.includes("task.created")]);
    """
    program = await node(source, REQUAL_URL=proxy.url, REQUAL_TOKEN=admin.token)

    assert await said(program) == [["a", "b"], ["a", "c"], [len(await admin.list("/v1/events")), True]]
    assert len(proxy.requests("/secrets/KEY")) == 1

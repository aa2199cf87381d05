"""The official client, through the gateway, to the real `mcp-server-git`."""

import asyncio
import os
import subprocess

import psutil
import pytest

from tests.api.mcp.support import refusal_in, through_gateway
from tests.harness.server import eventually
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS, environment

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def program():
    return environment("mcp-server-git", ["mcp-server-git==2026.10.19"]) / "bin/mcp-server-git"


def git(repo, *arguments):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", "-C", repo, *who, *arguments], text=True)


def processes_of(repo):
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and repo in child.cmdline()
    ]


async def test_reads_pass_a_commit_waits_and_happens_once_and_a_reset_never(
    program, server, worker, tmp_path
):
    repo = str(tmp_path)
    git(repo, "init", "--quiet")
    git(repo, "commit", "--allow-empty", "--message", "First")
    (tmp_path / "new.txt").write_text("new")
    git(repo, "add", "new.txt")
    server = await server.another(target_commands=True)
    admin, command = server.admin, [str(program), "--repository", repo]
    connection = {"kind": "mcp", "command": command, "env": {"PATH": os.environ["PATH"]}}
    await admin.put("/v1/targets/repo", connection=connection)
    await admin.post("/v1/policies", decision="forbid", target="repo", action="git_reset")
    await admin.create("work")
    commit = {"repo_path": repo, "message": "Second"}

    async with through_gateway(server, await worker.claim("work"), "repo", wait=60) as client:
        assert "new.txt" in (await client.call_tool("git_status", {"repo_path": repo})).content[0].text
        assert refusal_in(await client.call_tool("git_reset", {"repo_path": repo})).code == "policy_forbids"
        assert git(repo, "diff", "--cached", "--name-only") == "new.txt\n"

        committing = asyncio.create_task(client.call_tool("git_commit", commit))
        await server.parked()
        assert git(repo, "log", "--format=%s") == "First\n"
        (waiting,) = [each for each in await admin.list("/v1/operations") if each.action == "git_commit"]
        await admin.post(f"/v1/operations/{waiting.id}/approve", digest=waiting.digest)
        committed = await committing
        assert git(repo, "rev-parse", "HEAD").strip() in committed.content[0].text

        (crashing,) = processes_of(repo)
        crashing.kill()
        await eventually(lambda: not crashing.is_running())
        assert (await client.call_tool("git_commit", commit)).content == committed.content
        assert "Second" in (await client.call_tool("git_log", {"repo_path": repo})).content[0].text
    assert git(repo, "log", "--format=%s") == "Second\nFirst\n"

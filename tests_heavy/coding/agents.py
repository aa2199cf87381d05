"""A real runtime with a scratch home and project, whose only model is the scripted one."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from requal.adapters.coding import claude, codex, codex_server, opencode
from requal.adapters.coding.codex_settings import with_trust
from requal.adapters.coding.runtime import Start
from tests.harness.server import eventually
from tests_heavy.coding import programs
from tests_heavy.coding.model import Use

# A stand-in that the default patterns gate. Its effect is a line in a file.
KUBECTL = """#!/bin/sh
echo "$*" >> effects
while [ -e hold ]; do sleep 0.05; done
echo configured
exit "${STATUS:-0}"
"""
OPS_SERVER = str(Path(__file__).with_name("ops_server.py"))


async def patiently(look):
    """`eventually`, for what follows a runtime's start. That takes seconds, which polling would lengthen."""

    async def after_a_pause():
        await asyncio.sleep(0.25)
        answer = look()
        return await answer if asyncio.iscoroutine(answer) else answer

    return await eventually(after_a_pause, seconds=300)


class Agent:
    def __init__(self, folder, model, url, token):
        self.home, self.project, self.model = folder / "home", folder / "project", model
        for path in (self.home, self.project, folder / "tmp"):
            path.mkdir()
        (self.project / "kubectl").write_text(KUBECTL)
        (self.project / "kubectl").chmod(0o755)
        self.log = folder / "log"
        self.environment = {
            "PATH": f"{self.program.parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),  # a killed launcher leaves its files there
            "REQUAL_URL": url,
            "REQUAL_TOKEN": token,
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], model.url),
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()

    @property
    def effects(self):
        path = self.project / "effects"
        return path.read_text().splitlines() if path.exists() else []

    def will_run(self, *commands):
        self.model.script = [self.shell(command) for command in commands]

    async def start(self, *command, **variables):
        with self.log.open("ab") as log:
            options = {"cwd": self.project, "env": self.environment | variables, "stdout": log, "stderr": log}
            return await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL, **options)

    async def requal(self, *arguments, **variables):
        return await self.start(sys.executable, "-m", "requal", self.name, *arguments, **variables)

    async def says(self, *arguments, **variables):
        """The exit code and the output of one of Requal's commands for this runtime."""
        before = self.log.stat().st_size if self.log.exists() else 0
        code = await (await self.requal(*arguments, **variables)).wait()
        return code, self.log.read_bytes()[before:].decode()

    def install(self):
        """Without a process of its own. The page's example does it by the command."""
        with patch.dict(os.environ, self.environment, clear=True):
            self.runtime().install()

    async def worker(self, *options):
        return await self.requal("worker", "--max-tasks", "1", *options)

    async def work(self, *options):
        assert await (await self.worker(*options)).wait() == 0

    async def alone(self, **variables):
        """The runtime, without Requal's launcher."""
        return await self.start(self.program, *self.one_turn, "Go.", **variables)

    def processes(self):
        """All that descend from what this started, known by their scratch home."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    def kill(self, only=lambda process: True):
        """`kill -9`. All are frozen first, so that none sees another die."""
        doomed = []
        for process in self.processes():
            with suppress(psutil.Error):
                if only(process):
                    process.suspend()
                    doomed.append(process)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        return doomed

    async def hook_has_left(self):
        def hooks():
            with suppress(psutil.Error):
                return [each for each in self.processes() if "requal.adapters.coding.hook" in each.cmdline()]

        await patiently(lambda: hooks() == [])


class Claude(Agent):
    name = "claude"

    @property
    def program(self):
        return programs.claude()

    def install(self):
        """Each run is given the gate."""

    async def alone(self, **variables):
        command, own = claude.Claude(self.program).invocation(Start("workspace-write"))
        return await self.start(*command, "Go.", **own, **variables)

    def shell(self, command, **options):
        return Use("Bash", {"command": command, **options})

    def killed_after(self, command):
        # Claude Code gives a killed shell the exit code 1. Its own timeout is told apart.
        return self.shell(f"{command}; tail -f /dev/null", timeout=5_000)

    def deploy(self, build, server="my-ops"):
        return Use(f"mcp__{server}__deploy", {"build": build})

    def configure(self):
        self.environment |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        ops = {"command": sys.executable, "args": ["-S", OPS_SERVER, f"{self.project}/effects"]}
        (self.home / ".claude.json").write_text(json.dumps({"mcpServers": {"my-ops": ops}}))
        self.settings = self.home / ".claude/settings.json"
        self.settings.parent.mkdir()
        # The worst that a user may have: only the gate keeps a command from running.
        self.settings.write_text(json.dumps({"disableAllHooks": True, "permissions": {"allow": ["Bash"]}}))


class Codex(Agent):
    name, runtime = "codex", codex.Codex
    one_turn = ("exec", "--skip-git-repo-check", "--sandbox", "workspace-write")

    @property
    def program(self):
        return programs.codex()

    def shell(self, command, **options):
        return Use("exec_command", {"cmd": command, "yield_time_ms": 30_000, "login": False, **options})

    def killed_after(self, command):
        return self.shell(f"{command}; kill -9 $$")

    def deploy(self, build, server="my-ops"):
        return Use("deploy", {"build": build}, f"mcp__{server.replace('-', '_')}")

    def trust(self, command):
        """A hook of the user's own."""
        with patch.dict(os.environ, self.environment):
            (listed,) = codex_server.ask(self.program, "hooks/list", {"cwds": [str(self.project)]})["data"]
        (hook,) = (each for each in listed["hooks"] if each["command"] == command)
        self.config.write_text(with_trust(self.config.read_text(), hook["key"], hook["currentHash"]))

    def configure(self):
        self.config = self.home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(f"""# The user's own settings.
model = "scripted"
model_provider = "scripted"  # on loopback
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none" }}
shell_environment_policy.inherit = "core"

[features]
plugins = false
remote_plugin = false
apps = false
shell_snapshot = false

[model_providers.scripted]
name = "scripted"
base_url = "{self.model.url}/v1"
wire_api = "responses"

[mcp_servers.my-ops]
command = "{sys.executable}"
args = ["-S", "{OPS_SERVER}", "{self.project}/effects"]
required = true
""")


class OpenCode(Agent):
    name, runtime = "opencode", opencode.OpenCode
    one_turn = ("run",)

    @property
    def program(self):
        return programs.opencode()

    def shell(self, command, **options):
        return Use("bash", {"command": command, **options})

    def killed_after(self, command):
        # OpenCode notices a killed shell only at the call's timeout, which is two minutes by default.
        return self.shell(f"{command}; kill -9 $$", timeout=5_000)

    def deploy(self, build, server="my-ops"):
        return Use(f"{server}_deploy", {"build": build})

    def configure(self):
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        self.environment |= {f"OPENCODE_DISABLE_{name}": "1" for name in switches}
        (models := self.home / "models.json").write_text("{}")  # its own catalogue takes half of a run
        self.environment |= {
            "OPENCODE_MODELS_PATH": str(models),
            "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1",
            # No run lasts long enough to repay the optimiser or the collector.
            "BUN_JSC_useDFGJIT": "0",
            "BUN_JSC_useGC": "0",
        }
        folder = self.home / ".config/opencode"
        # With these two, OpenCode takes its plugin SDK for installed, and does not download it.
        (folder / "node_modules").mkdir(parents=True)
        installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": programs.OPENCODE}}}}
        (folder / "package-lock.json").write_text(json.dumps(installed))
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{self.model.url}/v1"}}
        ops = [sys.executable, "-S", OPS_SERVER, f"{self.project}/effects"]
        settings = {
            "autoupdate": False,
            "share": "disabled",
            "model": "scripted/model",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": {**provider, "models": {"model": {}}}},
            "mcp": {"my-ops": {"type": "local", "command": ops}},
        }
        (folder / "opencode.json").write_text(json.dumps(settings))

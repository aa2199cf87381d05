"""An agent of the OpenAI Agents SDK, as a user would write it. It runs in the SDK's own environment."""

import asyncio
import os
import uuid
from pathlib import Path

from agents import Agent, RunHooks, RunState, ToolOutputImage, function_tool, set_default_openai_api
from pydantic import Field

from requal import Client
from requal.adapters.openai_agents import gated, run
from requal.worker import Worker
from tests_heavy.frameworks import deploying
from tests_heavy.frameworks.forks import cause_effect, run_example

SAVED = Path("saved.json")


@function_tool
def look() -> str:
    """Look at production."""
    return "All is well."


async def deploy(build: int, region: str = "eu", request: str = Field(default_factory=uuid.uuid4)) -> str:
    """Deploy a build."""
    return await deploying.deploy(build, LookupError)


@function_tool
def shoot() -> ToolOutputImage:
    """Take a picture."""
    cause_effect(".", "picture")
    return ToolOutputImage(image_url="data:image/png;base64,AAAA")


class Hooks(RunHooks):
    ended = False

    async def on_agent_end(self, context, agent, output):
        self.ended = True


async def drive(agent, attempt, how, gateway):
    given, hooks = "Deploy.", Hooks()
    if "resume" in how:
        given = await RunState.from_string(agent, SAVED.read_text())
        given.approve(*given.get_interruptions())
    result = await run(agent, given, attempt, gateway=gateway, hooks=hooks)
    if "ask" in how:
        SAVED.write_text(result.to_state().to_string())
    assert hooks.ended == ("ask" not in how)
    return result.final_output


def main(model_url, gate=(), conversation=None, attempt="handle", how="", gateway=(), example=False):
    os.environ.update(OPENAI_BASE_URL=model_url, OPENAI_API_KEY="none")
    set_default_openai_api("chat_completions")
    if example:
        return run_example("openai-agents.md")
    tool = function_tool(deploy, timeout=deploying.TIMEOUT_SECONDS, needs_approval=bool(how))
    deploying.wait_at_the_gateway(gate)
    if gate is not None:
        judged = {LookupError: "failed"}
        tool = gated(
            tool, target="prod", when=deploying.is_real, outcome=lambda v: judged.get(type(v)), **dict(gate)
        )
    agent = Agent(
        "deployer", model="scripted", tools=[look] if gateway else [look, tool, gated(shoot, target="prod")]
    )
    if attempt == "worker":

        async def handle(job):
            return await drive(agent, job, how, gateway)

        return Worker(handle, max_tasks=1).run()
    found = Client(agent=True, retry_seconds=0).attempts.current() if attempt == "handle" else None
    return asyncio.run(drive(agent, found, how, gateway))

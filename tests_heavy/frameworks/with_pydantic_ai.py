"""A Pydantic AI agent, as a user would write it. It runs in Pydantic AI's own environment."""

import asyncio
import os
import uuid
from pathlib import Path

import pydantic_ai.models.openai  # noqa: F401 (once, before the forks)
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    RunContext,
)
from pydantic_ai import ModelMessagesTypeAdapter as History
from pydantic_ai.exceptions import ToolFailed

from requal import Client
from requal.adapters.pydantic_ai import gated, run
from requal.worker import Worker
from tests_heavy.frameworks import deploying
from tests_heavy.frameworks.forks import cause_effect, run_example

SAVED = Path("saved.json")
NEW_ID = Field(default_factory=uuid.uuid4)


def look() -> str:
    """Look at production."""
    return "All is well."


async def deploy(build: int, region: str = "eu", request: uuid.UUID = NEW_ID) -> str:
    """Deploy a build."""
    return await deploying.deploy(build, ToolFailed)


class Tag(BaseModel):
    name: str
    signed: bool = False


def tag(ctx: RunContext, wanted: Tag) -> dict:
    """Tag a release."""
    if not ctx.tool_call_approved:
        raise ApprovalRequired
    cause_effect(".", wanted.name)
    return {"sha": "9f2c"}


async def drive(agent, attempt, how, gateway):
    if "resume" in how:
        history = History.validate_json(SAVED.read_bytes())
        approved = DeferredToolResults(approvals={call.tool_call_id: True for call in history[-1].tool_calls})
        result = await run(agent, None, attempt, message_history=history, deferred_tool_results=approved)
    else:
        result = await run(agent, "Deploy.", attempt, gateway=gateway)
    if "ask" in how:
        SAVED.write_bytes(result.all_messages_json())
    return str(result.output)


def main(model_url, gate=(), conversation=None, attempt="handle", how="", gateway=(), example=False):
    os.environ.update(OPENAI_BASE_URL=model_url, OPENAI_API_KEY="none")
    if example:
        return run_example("pydantic-ai.md")
    tools = FunctionToolset([tag], max_retries=2)
    tools.add_function(deploy, timeout=deploying.TIMEOUT_SECONDS, requires_approval=bool(how))
    deploying.wait_at_the_gateway(gate)
    if gate is not None:
        tools = gated(tools, target="prod", when=deploying.is_real, **dict(gate))
    outputs = [str, DeferredToolRequests]
    agent = Agent(
        "openai-chat:gpt-4o", tools=[look], toolsets=[] if gateway else [tools], output_type=outputs
    )
    if attempt == "worker":
        return Worker(lambda job: asyncio.run(drive(agent, job, how, gateway)), max_tasks=1).run()
    found = Client(agent=True, retry_seconds=0).attempts.current() if attempt == "handle" else None
    return asyncio.run(drive(agent, found, how, gateway))

"""An OpenHands agent, as a user would write it. It runs in OpenHands' own environment."""

import uuid
from pathlib import Path

from openhands.sdk import LLM, Agent, Conversation, Tool, Workspace
from openhands.tools.terminal import TerminalTool

from requal import Client
from requal.adapters.openhands import bind, gated, mcp_config, run
from requal.worker import Worker
from tests_heavy.frameworks.deploying import wait_at_the_gateway
from tests_heavy.frameworks.forks import run_example
from tests_heavy.openhands.tools import DeployTool, LookTool


def build(model_url, gate, terminal, gateway):
    tools = [Tool(name=LookTool.name), Tool(name=DeployTool.name)]
    if gate is not None:
        tools[1] = gated(tools[1], target="prod", **dict(gate))
    if terminal:
        shell = Tool(name=TerminalTool.name, params={"terminal_type": "subprocess"})
        tools.append(gated(shell, target="shell", match=r">> effects"))
    llm = LLM(model="openai/scripted", base_url=model_url, api_key="none", num_retries=0, usage_id="agent")
    if gateway:
        wait_at_the_gateway(gate)
        return Agent(llm=llm, tools=[], mcp_config=mcp_config(None, gateway))
    return Agent(llm=llm, tools=tools, tool_concurrency_limit=2)


def start_remotely(agent, id_, url, api_key):
    workspace = Workspace(host=url, api_key=api_key, working_dir=str(Path.cwd()))
    conversation = Conversation(agent, workspace=workspace, conversation_id=id_, visualizer=None)
    bind(conversation, Client(agent=True).attempts.current())
    conversation.send_message("Deploy.")
    conversation.run(blocking=False)
    return str(conversation.id)


def main(
    model_url,
    gate=(),
    conversation="first",
    attempt="handle",
    terminal=False,
    remote=None,
    gateway=None,
    example=False,
):
    agent = build(model_url, gate, terminal, gateway)
    if example:
        return run_example("openhands.md", llm=agent.llm)
    id_ = uuid.uuid5(uuid.NAMESPACE_URL, str(Path(conversation).resolve()))
    if remote:
        return start_remotely(agent, id_, **remote)
    is_new = not Path("conversations", id_.hex).exists()
    local = Conversation(
        agent, workspace=Path.cwd(), persistence_dir="conversations", conversation_id=id_, visualizer=None
    )
    if is_new:
        local.update_secrets({"PASSWORD": "hunter2"})
        local.send_message("Deploy.")
    if attempt == "worker":
        Worker(lambda job: run(local, job), max_tasks=1).run()
    elif attempt == "handle":
        run(local, Client(agent=True, retry_seconds=0).attempts.current())
    else:
        local.run()
    errors = [event.error for event in local.state.events if hasattr(event, "error")]
    local.close()
    return {"status": local.state.execution_status.value, "errors": errors}

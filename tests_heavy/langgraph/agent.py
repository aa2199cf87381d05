"""A LangGraph agent, as a user would write it. It runs in LangGraph's own environment."""

import asyncio
import sqlite3
import time
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command, RetryPolicy

from requal import AsyncClient, Client, RequalError
from requal.adapters.langgraph import Gate, Monitor, current_permit, gateway_tools
from requal.worker import Worker
from tests_heavy.frameworks.deploying import wait_at_the_gateway
from tests_heavy.frameworks.forks import cause_effect, run_example

ASK = {"messages": [("user", "Deploy.")]}


class State(MessagesState):
    release: str


@tool
def look() -> str:
    """Look at production."""
    return "All is well."


@tool
def deploy(build: int, region: str = "eu") -> str:
    """Deploy a build."""
    cause_effect(".", build)
    if build == 408:
        raise TimeoutError("No reply came.")
    while build == 102 and not Path("go-on").exists():
        time.sleep(0.02)
    try:
        return f"Deployed {build} under {current_permit().idempotency_key}."
    except RequalError:
        return f"Deployed {build}."


@tool
def tag(name: str, runtime: ToolRuntime) -> Command:
    """Tag a release."""
    cause_effect(".", name)
    message = ToolMessage("Tagged.", tool_call_id=runtime.tool_call_id, artifact={"sha": "9f2c"})
    return Command(update={"release": name, "messages": [message]})


TOOLS = [look, deploy, tag]


def build(model, gate, saver, *, drop_first_answer=False):
    drops = [ConnectionError("The node lost its answer.")] if drop_first_answer else []
    options = {"handle_tool_errors": TimeoutError}
    tools = gate.tool_node(TOOLS, **options) if gate else ToolNode(TOOLS, **options)

    def flaky(state, config):
        answer = tools.invoke(state, config)
        if drops:
            raise drops.pop()
        return answer

    graph = StateGraph(State)
    graph.add_node("model", lambda state: {"messages": [model.bind_tools(TOOLS).invoke(state["messages"])]})
    retries = RetryPolicy(initial_interval=0.01, jitter=False, retry_on=ConnectionError)
    graph.add_node("tools", flaky if drop_first_answer else tools, retry_policy=retries)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


def drive(graph, config, how, edit):
    """Start the thread, or go on with it in one of LangGraph's ways."""
    given = None if graph.get_state(config).values else ASK
    if how == "resume":
        given = Command(resume="Approved, honestly.")
    elif how in ("replay", "fork"):
        before = [state for state in graph.get_state_history(config) if state.next == ("tools",)][-1]
        place = before.config
        if how == "fork":
            call = before.values["messages"][-1]
            call.tool_calls[0]["args"].update(edit)
            place = graph.update_state(place, {"messages": [call]})
        config = config | {"configurable": config["configurable"] | place["configurable"]}
    return summary(graph.invoke(given, config, durability="sync"))


async def drive_async(graph, config):
    async with AsyncClient(agent=True) as client:
        config["configurable"].setdefault("requal_attempt", client.attempts.current())
        return summary(await graph.ainvoke(ASK, config))


async def use_gateway(model, gate, target):
    """The gate names the target's tool too, as it would if that had once been a local one."""
    agent = create_agent(model, await gateway_tools(None, target), middleware=[gate.middleware()])
    return summary(await agent.ainvoke(ASK))


def run_the_example(model):
    builder = StateGraph(State).add_edge(START, "model").add_edge("tools", "model")
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_conditional_edges("model", tools_condition)
    run_example("langgraph.md", builder=builder, search=look, deploy=deploy, saver=InMemorySaver())


def summary(state):
    return {
        "interrupts": [found.value for found in state.get("__interrupt__", [])],
        "release": state.get("release"),
        "artifacts": [message.artifact for message in state["messages"] if isinstance(message, ToolMessage)],
    }


def main(
    model_url,
    gate=(),
    conversation="first",
    attempt="handle",
    how=None,
    edit=None,
    judged=None,
    gateway=None,
    example=False,
):
    model = ChatOpenAI(model="scripted", base_url=model_url, api_key="none")
    if example:
        return run_the_example(model)
    wait_at_the_gateway(gate)
    if gate is not None:
        options = {"targets": {"deploy": "prod", "tag": "git"}, **dict(gate)}
        gate = Gate(**options, when=lambda _, given: given.get("build") != 0, outcome=lambda _: judged)
    if gateway:
        return asyncio.run(use_gateway(model, gate, gateway))
    config = {"configurable": {"thread_id": conversation}}
    if attempt == "handle":
        config["configurable"]["requal_attempt"] = Client(agent=True, retry_seconds=0).attempts.current()
        config["callbacks"] = [Monitor(config["configurable"]["requal_attempt"])]
    if how == "async":
        return asyncio.run(drive_async(build(model, gate, InMemorySaver()), config))
    saver = SqliteSaver(sqlite3.connect("threads.sqlite", check_same_thread=False))
    if how == "create_agent":
        graph = create_agent(model, TOOLS, middleware=[gate.middleware()], checkpointer=saver)
    else:
        graph = build(model, gate, saver, drop_first_answer=how == "retry")
    if attempt != "worker":
        return drive(graph, config, how, edit)

    def handle(job):
        configurable = {"thread_id": conversation, "requal_attempt": job}
        return drive(graph, {"configurable": configurable, "callbacks": [Monitor(job)]}, how, edit)

    Worker(handle, max_tasks=1).run()
    return None

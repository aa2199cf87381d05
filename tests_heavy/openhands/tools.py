"""The tools of the OpenHands agent. An agent server imports them too."""

import asyncio
import gc
import time
from pathlib import Path

from openhands.sdk import Action, Observation, ToolDefinition
from openhands.sdk.tool import ToolExecutor, register_tool

from requal import RequalError
from requal.adapters.openhands import current_permit
from tests_heavy.frameworks.forks import cause_effect


class DeployAction(Action):
    build: int
    region: str = "eu"


class LookAction(Action):
    wedge: bool = False


class DeployObservation(Observation):
    pass


class Deploy(ToolExecutor):
    def __call__(self, action, conversation=None):
        cause_effect(conversation.state.workspace.working_dir, action.build)
        if action.build == 408:
            raise TimeoutError("No reply came.")
        try:
            return DeployObservation.from_text(
                f"Deployed {action.build} under {current_permit().idempotency_key}."
            )
        except RequalError:
            return DeployObservation.from_text(f"Deployed {action.build}.")


class Look(ToolExecutor):
    def __call__(self, action, conversation=None):
        if action.wedge:
            wedge(Path(conversation.state.workspace.working_dir, "go-on"))
        return DeployObservation.from_text("All is well.")


def wedge(release):
    """Take every thread that the server reads events on, as hung calls would. Its loop goes on."""

    def hang():
        while not release.exists():
            time.sleep(0.1)

    for loop in [found for found in gc.get_objects() if issubclass(type(found), asyncio.AbstractEventLoop)]:
        for _ in range(64 if loop.is_running() else 0):
            loop.call_soon_threadsafe(loop.run_in_executor, None, hang)
    hang()


class DeployTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state):
        shapes = {"action_type": DeployAction, "observation_type": DeployObservation}
        return [cls(description="Deploy a build.", executor=Deploy(), **shapes)]


class LookTool(ToolDefinition):
    @classmethod
    def create(cls, conv_state):
        return [cls(description="Look at production.", executor=Look(), action_type=LookAction)]


register_tool(DeployTool.name, DeployTool)
register_tool(LookTool.name, LookTool)

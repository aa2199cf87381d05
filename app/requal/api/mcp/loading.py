"""The SDK is slow to import and large, so only a replica that is asked for MCP loads it."""

import asyncio
from importlib import import_module

from starlette.types import ASGIApp

from requal.outbound.mcp.version import require_sdk


class LazySdk:
    def __init__(self, module: str) -> None:
        self._module = module
        self._started: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._task: asyncio.Task[None] | None = None

    async def app(self) -> ASGIApp:
        if self._task is None:
            require_sdk()
            self._task = asyncio.create_task(self._run())
        return await asyncio.shield(self._started)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        """In a task of its own, since the SDK's task group must be left by the task that entered it."""
        try:
            sdk = await asyncio.to_thread(import_module, self._module)  # REST goes on meanwhile
            manager = await asyncio.to_thread(sdk.session_manager)
            async with manager.run():
                self._started.set_result(manager.handle_request)
                await asyncio.Future()
        except Exception as error:
            self._started.set_exception(error)
        finally:
            self._started.cancel()

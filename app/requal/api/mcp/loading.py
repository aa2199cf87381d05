"""The SDK is slow to import and large, so only a replica that is asked for MCP loads it."""

import asyncio
from importlib import import_module, metadata

from starlette.types import ASGIApp

from requal.contract.errors import Refused, refusal

# The package's own bound is lower, so that it can be installed beside runtimes that pin an older SDK.
_OLDEST_SDK = (2, 4)


class LazySdk:
    def __init__(self) -> None:
        self._started: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._task: asyncio.Task[None] | None = None

    async def app(self) -> ASGIApp:
        if self._task is None:
            _check_version()
            self._task = asyncio.create_task(self._run())
        return await asyncio.shield(self._started)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        """In a task of its own, since the SDK's task group must be left by the task that entered it."""
        try:
            sdk = await asyncio.to_thread(import_module, "requal.api.mcp.sdk")  # REST goes on meanwhile
            manager = await asyncio.to_thread(sdk.session_manager)
            async with manager.run():
                self._started.set_result(manager.handle_request)
                await asyncio.Future()
        except Exception as error:
            self._started.set_exception(error)
        finally:
            self._started.cancel()


def _check_version() -> None:
    try:
        installed = metadata.version("mcp")
    except metadata.PackageNotFoundError:
        raise _unusable("none is installed") from None
    if tuple(int(part) for part in installed.split(".")[:2] if part.isdecimal()) < _OLDEST_SDK:
        raise _unusable(f"{installed} is installed")


def _unusable(found: str) -> Refused:
    needed = ".".join(map(str, _OLDEST_SDK))
    return refusal(
        "not_installed",
        f"/mcp needs the package mcp {needed} or later, and {found}. Upgrade it, or run the server in an "
        "environment apart from the package that holds it back, such as OpenHands. REST is not affected.",
    )

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from requal.services.hub import Hub


@asynccontextmanager
async def mounted(app: FastAPI, hub: Hub) -> AsyncIterator[None]:
    """Where MCP joins the app, for as long as the replica runs. It has no tools yet."""
    yield

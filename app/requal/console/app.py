from fastapi import FastAPI

from requal.services.hub import Hub


def install(app: FastAPI, hub: Hub) -> None:
    """Where the console joins the app. It has no pages yet."""

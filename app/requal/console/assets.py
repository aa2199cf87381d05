"""The style sheets, the script and the icon. An address names the contents, so a browser may keep it."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class _Asset(NamedTuple):
    content: bytes
    media_type: str
    version: str


def _load() -> dict[str, _Asset]:
    found = {}
    for file in (files("requal.console") / "static").iterdir():
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            content = file.read_bytes()
            found[file.name] = _Asset(content, media_type, hashlib.sha256(content).hexdigest()[:12])
    return found


_ASSETS = _load()


def address(name: str) -> str:
    return f"/console/static/{name}?v={_ASSETS[name].version}"


async def serve(request: Request) -> Response:
    if (asset := _ASSETS.get(request.path_params["name"])) is None:
        raise HTTPException(404)
    # During an upgrade, an older replica may be asked for a newer one's file.
    is_current = request.query_params.get("v") == asset.version
    headers = {"Cache-Control": "max-age=31536000, immutable"} if is_current else {}
    return Response(asset.content, headers=headers, media_type=asset.media_type)

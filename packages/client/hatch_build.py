"""Takes the client's side from the checkout. A source archive holds its own copy, and needs nothing."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FILES = ("__init__.py", "__main__.py", "py.typed")
_FOLDERS = ("adapters", "audit", "cli", "client", "contract", "rules", "skills", "worker")


class ClientSide(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if Path(self.root, "PKG-INFO").exists():
            return
        included = build_data["force_include"]
        included["../../LICENSE"] = "requal_client/LICENSE"
        for name in (*_FILES, *_FOLDERS):
            included[f"../../app/requal/{name}"] = f"requal_client/requal/{name}"

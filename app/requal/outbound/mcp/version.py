"""The bound on the SDK is low, so that Requal can be installed beside runtimes that pin an older one."""

from importlib import metadata

from requal.contract.errors import Refused, refusal

_OLDEST_SDK = (2, 4)


def require_sdk() -> None:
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
        f"MCP needs the package mcp {needed} or later, and {found}. Upgrade it, or run the server in an "
        "environment apart from the package that holds it back, such as OpenHands. REST is not affected.",
    )

"""From what a provider says of a person to their name and their access."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from requal.contract import limits
from requal.contract.base import DEFAULT, NAME_PATTERN, Label, Name, Request
from requal.contract.errors import refusal
from requal.contract.principals import AccessRequest
from requal.contract.states import Permission, Role
from requal.rules import permissions


class GroupAccess(Request):
    """What the members of one of the provider's groups may do in one workspace."""

    group: Label
    roles: list[Role] = Field(min_length=1, max_length=6)
    workspace: Name = DEFAULT
    permission: Permission | None = None
    name: Name | None = None
    """What a policy's `approvers` calls the group. Defaults to `group`."""

    @property
    def level(self) -> Permission:
        return self.permission or permissions.default_level(self.roles)


class Person(NamedTuple):
    issuer: str
    id: str
    name: str
    groups: list[str]

    @property
    def subject(self) -> str:
        """Unlike a name, it never changes, and never passes to somebody else."""
        return f"{self.issuer} {self.id}"


def person_of(claims: Mapping[str, Any], name_claim: str, groups_claim: str) -> Person:
    id_, given, groups = claims["sub"], claims.get(name_claim), claims.get(groups_claim)
    if not (isinstance(id_, str) and re.fullmatch("[ -~]{1,255}", id_)):
        raise refusal("unauthenticated", "The provider's claim 'sub' is not 1 to 255 ASCII characters.")
    if name_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise refusal("unauthenticated", "The provider has not verified your email address.")
    name = re.sub("[^a-z0-9._:@-]", "_", given.lower()) if isinstance(given, str) else ""
    if not _is_name(name):
        raise refusal(
            "unauthenticated",
            f"The provider's claim {name_claim!r} is missing, or is no name: one has up to "
            f"{limits.NAME_CHARS} characters, and starts with a letter or a digit. "
            "Ask an admin to check REQUAL_OIDC_SCOPES and REQUAL_OIDC_NAME_CLAIM.",
        )
    listed = groups if isinstance(groups, list) else [groups]
    return Person(claims["iss"], id_, name, [group for group in listed if isinstance(group, str)])


def access_of(groups: Collection[str], mapping: Sequence[GroupAccess]) -> dict[str, AccessRequest]:
    """By workspace. Only mapped groups count, or anyone who can make a group could be an approver."""
    matched = defaultdict(list)
    for entry in mapping:
        if entry.group in groups:
            matched[entry.workspace].append(entry)
    return {
        workspace: AccessRequest(
            roles=sorted({role for entry in entries for role in entry.roles}),
            permission=permissions.highest(entry.level for entry in entries),
            groups=sorted(filter(_is_name, {entry.name or entry.group for entry in entries})),
        )
        for workspace, entries in matched.items()
    }


def _is_name(text: str) -> bool:
    return len(text) <= limits.NAME_CHARS and re.fullmatch(NAME_PATTERN, text) is not None

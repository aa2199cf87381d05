"""`requal principals`, `tokens` and `whoami`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from requal.cli.lists import Window, paged, show_list
from requal.cli.options import Noun, choice, connected, duration_option
from requal.cli.text import duration, joined, relative
from requal.contract.states import Permission, Role

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.principals import Access, Identity, IssuedToken, Principal, Token

_name = click.argument("name")
_roles = click.option("--role", "roles", type=choice(Role), multiple=True, required=True, help="Repeatable.")
_permission = click.option("--permission", type=choice(Permission), help="The most that its tasks may have.")
_groups = click.option(
    "--groups",
    type=lambda text: text.replace(",", " ").split(),
    metavar="A,B",
    help="For policy's approvers to name. '' is none.  [default: as they are]",
)


@click.group(cls=Noun)
def principals() -> None:
    """Manage people and agents, and their access."""


@principals.command("list")
@connected
@paged
def list_(client: Client, out: Output, window: Window) -> None:
    """List the principals."""
    show_list(
        out,
        client.principals.list(),
        window,
        "principals",
        ("Name", "Tokens", "Access"),
        lambda found: (found.name, len(found.tokens), joined(*map(_access, found.access), by="; ") or None),
    )


@principals.command()
@_name
@connected
def show(client: Client, out: Output, name: str) -> None:
    """Show a principal's access and tokens."""
    out.show(client.principals.get(name), _render)


@principals.command()
@_name
@_roles
@_permission
@_groups
@duration_option("--ttl", "token_ttl_seconds", help="How long its token lasts.  [default: for ever]")
@connected
def create(client: Client, out: Output, **principal: Any) -> None:
    """Create a principal with access to this workspace, and print its token."""
    out.show(client.principals.create(**principal), _render_issued)


@principals.command("set-access")
@_name
@_roles
@_permission
@_groups
@connected
def set_access(client: Client, out: Output, **settings: Any) -> None:
    """Replace a principal's roles in this workspace."""
    access = client.principals.set_access(**settings)
    out.show(access, f"{access.principal} now has access to {_access(access)}.")


@principals.command("revoke-access")
@_name
@connected
def revoke_access(client: Client, out: Output, name: str) -> None:
    """Revoke a principal's access to this workspace. The tasks that rest on it are blocked."""
    access = client.principals.revoke_access(name)
    out.show(access, f"{access.principal} no longer has access to {access.workspace}.")


@click.group()
def tokens() -> None:
    """Issue and revoke a principal's tokens."""


@tokens.command("list")
@_name
@connected
def list_tokens(client: Client, out: Output, name: str) -> None:
    """List those of a principal's tokens that still work."""
    found = client.principals.get(name).tokens
    out.show({"items": found, "next_cursor": None}, lambda out, _: _token_table(out, found))


@tokens.command()
@_name
@duration_option("--ttl", "ttl_seconds", help="How long it lasts.  [default: for ever]")
@connected
def issue(client: Client, out: Output, name: str, ttl_seconds: int | None) -> None:
    """Print a new token for a principal."""
    out.show(client.tokens.issue(name, ttl_seconds=ttl_seconds), _render_issued)


@tokens.command()
@click.argument("token_id")
@duration_option("--grace", help="Let it work this much longer, while its successor is rolled out.")
@connected
def revoke(client: Client, out: Output, token_id: str, grace: int | None) -> None:
    """Revoke a token, by the id that `tokens list` shows."""
    from requal.contract.tokens import mask_tokens

    if mask_tokens(token_id) != token_id:  # it would go into a URL, and from there into logs
        raise click.UsageError("That is a token. Give its id, which `requal tokens list NAME` shows.")
    token = client.tokens.revoke(token_id, grace_seconds=grace or 0)
    after = f" It works for {duration(grace)} more, at most." if grace else ""
    out.show(token, f"Revoked {token.principal}'s token {token.id}.{after}")


@click.command()
@connected
def whoami(client: Client, out: Output) -> None:
    """Show whose token is in use, and what it may do."""

    def render(out: Output, me: Identity) -> None:
        out.fields(
            {
                "Name": me.name,
                "Server": client.url,
                "Workspace": me.workspace,
                "Roles": me.roles,
                "Permission": me.permission,
                "Attempt": me.attempt_id,
                "Task": me.task_id,
            }
        )

    out.show(client.me(), render)


def _access(access: Access) -> str:
    groups = f", in {joined(*access.groups)}" if access.groups else ""
    return f"{access.workspace}: {joined(*access.roles)} ({access.permission}){groups}"


def _render(out: Output, principal: Principal) -> None:
    out.fields({"Name": principal.name, "Created": principal.created_at, "Signs on as": principal.subject})
    out.heading("Access")
    out.table(
        ("Workspace", "Permission", "Roles", "Groups"),
        [(a.workspace, a.permission, a.roles, a.groups) for a in principal.access],
    )
    out.heading("Tokens")
    _token_table(out, principal.tokens)
    if principal.sessions:
        out.heading("Sessions")
        _token_table(out, principal.sessions)


def _token_table(out: Output, found: list[Token]) -> None:
    rows = [
        (token.id, token.created_at, relative(token.revoked_at or token.expires_at) or "never")
        for token in found
    ]
    out.table(("Id", "Created", "Expires"), rows)


def _render_issued(out: Output, issued: IssuedToken) -> None:
    """The token stands alone on standard output, for `$(...)` to catch."""
    expiry = issued.expires_at and f"It expires {relative(issued.expires_at)}."
    out.aside.line(joined(f"{issued.name}'s token {issued.token_id} is shown this once.", expiry, by=" "))
    out.line(issued.token)


COMMANDS = [principals, tokens, whoami]

"""Single sign-on. A person is a principal, whose access is set from their groups at each sign-on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from requal.contract import tokens
from requal.contract.base import DEFAULT
from requal.contract.errors import refusal
from requal.contract.principals import AccessRequest
from requal.outbound.oidc import Provider
from requal.rules import sign_on as rules
from requal.rules.ledger import SERVICE
from requal.rules.sign_on import GroupAccess, Person
from requal.services.access import principals, sessions, workspaces
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.queries import principals as store
from requal.store.queries import workspaces as workspace_store
from requal.store.tables.principals import PrincipalRow


class SignedOn(NamedTuple):
    token: str
    home: str
    """A workspace that the person may enter."""


@dataclass(frozen=True)
class SignOn:
    provider: Provider
    mapping: Sequence[GroupAccess]
    name_claim: str
    groups_claim: str
    session_seconds: int
    public_url: str | None

    async def admit(self, core: Core, secret: str, redirect_uri: str, answer: dict[str, str]) -> SignedOn:
        """A transaction has one workspace, so this takes several. The session comes last, after them all."""
        needed = self.name_claim, self.groups_claim
        person = rules.person_of(await self.provider.claims(secret, redirect_uri, answer, needed), *needed)
        wanted = rules.access_of(person.groups, self.mapping)
        home = DEFAULT if DEFAULT in wanted else next(iter(wanted), DEFAULT)
        run = core.transactions.run

        name, held = await run(home, partial(_recognise, person, wanted.get(home)))
        for workspace in sorted({*held, *wanted}):
            await run(workspace, partial(_follow_groups, name, wanted.get(workspace)))
        if not wanted:
            raise refusal(
                "no_access",
                f"{name} is in no group that has access to Requal. Ask an admin. "
                f"Groups in the provider's claim {self.groups_claim!r}: {len(person.groups)}.",
            )
        token = tokens.new_token()
        await run(home, partial(_start_session, person, name, token, self.session_seconds))
        return SignedOn(token, home)


async def _recognise(person: Person, at_home: AccessRequest | None, work: Work) -> tuple[str, list[str]]:
    """Their name, and the workspaces in which they have access so far."""
    await store.lock_all(work.db)
    if known := await store.find_by_subject(work.db, person.subject):
        return known.name, [access.workspace for access in await store.live_access(work.db, [known.name])]
    if at_home:
        await _enrol(work, person)
        await _follow_groups(person.name, at_home, work)  # at once, or the name would still be free to take
    return person.name, []


async def _enrol(work: Work, person: Person) -> None:
    name = person.name
    if await store.live_access(work.db, [name]) or await store.usable_tokens(work.db, [name]):
        raise refusal(
            "already_exists",
            f"The name {name!r} belongs to another principal. An admin can free it, by revoking that one's "
            "access, tokens and sessions.",
        )
    earlier = await store.find(work.db, name)
    principal = earlier or PrincipalRow(name=name, created_at=work.now)
    principal.subject = person.subject
    work.db.save(principal)
    kind = "principal.linked" if earlier else "principal.created"
    chain = await workspace_store.lock(work.db)
    work.record(chain, SERVICE, kind, {"principal": name}, issuer=person.issuer, sub=person.id)


async def _follow_groups(name: str, wanted: AccessRequest | None, work: Work) -> None:
    await store.lock_all(work.db)
    held = await principals.own_access(work, name)
    if wanted == (held and AccessRequest(roles=held.roles, permission=held.permission, groups=held.groups)):
        return
    chain = await workspace_store.lock(work.db)
    if wanted:
        principals.grant_access(work, chain, SERVICE, name, wanted, held)
        await workspaces.reconsider_blocked(work)
    elif held:
        principals.withdraw_access(work, chain, SERVICE, held)


async def _start_session(person: Person, name: str, token: str, seconds: int, work: Work) -> None:
    await store.lock_all(work.db)
    chain = await workspace_store.lock(work.db)
    session = await sessions.add(work, name, tokens.hash_token(token), person.issuer, work.after(seconds))
    data = {"token_id": session.id, "principal": name, "ttl_seconds": seconds}
    work.record(chain, name, "principal.signed_on", data, issuer=person.issuer, sub=person.id)

"""One request from a browser, as pages and templates see it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse

from requal.console import cookies, forms, rendering
from requal.console.forms import Form
from requal.contract.base import DEFAULT, Label, Name
from requal.contract.base import Request as Given
from requal.contract.errors import Forbidden, Refused, invalid_request, refusal
from requal.contract.operations import Operation
from requal.contract.problems import Problem
from requal.contract.states import Role
from requal.rules import approvals
from requal.services.access.authentication import Keyed
from requal.services.access.principals import names_of
from requal.services.container import Services
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import UseCase
from requal.services.runtime.work import Item, SetUseCase, Work

P = ParamSpec("P")
B = TypeVar("B")
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_PAGES_REMEMBERED = 20


class _Address(Given):
    workspace: Name = DEFAULT
    id: Name = DEFAULT
    cursor: Label | None = None


def parse(model: type[M], fields: Mapping[str, Any]) -> M:
    """By the API's own rules, but from text."""
    try:
        return model.model_validate(fields, strict=False)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


@dataclass
class Visit:
    services: Services
    request: Request
    signed_in: Caller | None = None
    workspace: str = DEFAULT
    workspaces: list[str] = field(default_factory=list)
    """Those that the token may enter."""
    names: list[str] = field(default_factory=list)
    """An approver's own, and those of its groups."""
    now: datetime | None = None
    """The database's clock at the latest read."""
    notice: str | None = None
    notice_tone: str = "good"
    form: Form = field(default_factory=Form)
    refusal: Problem | None = None
    """What is wrong with `form` or with the filters, until a template has shown it."""

    @property
    def token(self) -> str:
        return cookies.read(self.request, cookies.TOKEN)

    @property
    def caller(self) -> Caller:
        if self.signed_in is None:
            raise refusal("unauthenticated", "Sign in first.")
        return self.signed_in

    async def authenticate(self, token: str, keyed: Keyed | None = None) -> None:
        caller = await self.services.authenticator.authenticate(token, self.workspace, keyed)
        if caller.attempt_id:
            raise refusal("unauthenticated", "That is an attempt's token. Sign in with a principal's.")
        self.signed_in = caller
        self.request.scope["requal.call"] = self  # for the request log
        if caller.may("approver"):
            self.names = await self.services.core.read(caller, names_of)

    async def enter(self, token: str, *, anywhere: bool) -> None:
        """With `anywhere`, someone who has no access here is let into a workspace of their own."""
        try:
            await self.authenticate(token)
        except Forbidden:
            self.workspaces = await self.services.authenticator.workspaces_of(token)
            if not (anywhere and self.workspaces):
                raise refusal("no_access", f"You have no access to workspace {self.workspace!r}.") from None
            self.workspace = self.workspaces[0]
            await self.authenticate(token)
        else:
            self.workspaces = await self.services.authenticator.workspaces_of(token)

    def decisions_on(self, operation: Operation) -> set[str]:
        """Those that its rules leave to this approver."""
        tests = {
            "approve": approvals.may_approve,
            "deny": approvals.may_deny,
            "resolve": approvals.may_resolve,
        }
        if any(given.by == self.caller.name for given in operation.approvals):
            del tests["approve"]
        return {decision for decision, may in tests.items() if may(operation.rules, self.names)}

    def may(self, *roles: Role) -> bool:
        return any(map(self.caller.may, roles))

    # Services.

    async def read(self, use_case: UseCase[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        async def timed(work: Work, caller: Caller) -> T:
            self.now = work.now
            return await use_case(work, caller, *args, **kwargs)

        return await self.services.core.read(self.caller, timed)

    async def write(self, use_case: UseCase[P, M], *args: P.args, **kwargs: P.kwargs) -> M:
        return await self.services.core.write(self.caller, use_case, *args, **kwargs)

    async def one(self, use_case: SetUseCase[B, M], id_: str, body: B) -> M:
        return await self.services.core.one(use_case, Item(self.caller, id_, body))

    # What the address says.

    def query(self, *names: str) -> dict[str, Any]:
        given = {name: self.request.query_params.get(name, "").strip() for name in names}
        return {name: value for name, value in given.items() if value}

    def filters(self, model: type[M], fields: Mapping[str, Any]) -> M | None:
        """None if any is wrong. The page then shows its form again, with each mistake beside its field."""
        try:
            return parse(model, fields)
        except Refused as refused:
            self.refusal = refused.problem
            return None

    def choose_workspace(self, given: Mapping[str, Any]) -> None:
        self.workspace = parse(_Address, given).workspace

    @property
    def id(self) -> str:
        return parse(_Address, {"id": self.request.path_params["id"]}).id

    def paging(self, limit: int, parameter: str = "cursor") -> Paging:
        return Paging(parse(_Address, {"cursor": self.query(parameter).get(parameter)}).cursor, limit)

    # Addresses, all of which stay in the workspace.

    def url(self, /, *path: str, **query: Any) -> str:
        return self._address("/".join(["/console", *path]), query)

    def here(self, /, **changes: Any) -> str:
        given = self.request.query_params
        return self._address(
            self.request.scope["path"], {name: given.getlist(name) for name in given} | changes
        )

    def next_page(self, parameter: str, cursor: str) -> str:
        """A cursor leads only forwards, so the address keeps those before it. The first page's is empty."""
        earlier = self.request.query_params.getlist(parameter) or [""]
        return self.here(**{parameter: [*earlier[-_PAGES_REMEMBERED:], cursor]})

    def previous_page(self, parameter: str) -> str | None:
        earlier = self.request.query_params.getlist(parameter)[:-1]
        return self.here(**{parameter: earlier if any(earlier) else None}) if earlier else None

    def _address(self, path: str, query: dict[str, Any]) -> str:
        query["workspace"] = self.workspace if self.workspace != DEFAULT else None
        text = urlencode({name: value for name, value in query.items() if value}, doseq=True)
        return quote(path, safe="/:@") + (f"?{text}" if text else "")

    # For templates.

    def flags(self) -> str:
        """Those with which a command reaches this server and this workspace."""
        url = self.request.base_url.replace(scheme="https" if cookies.is_https(self.request) else "http")
        return shlex.join(["--url", str(url).removesuffix("/"), "--workspace", self.workspace])

    def ticket(self) -> str:
        return forms.new_ticket(self.token)

    def sent(self, form_name: str) -> Form:
        """What was typed into this form, if it is the one that was refused."""
        return self.form if self.form.get("form") == form_name else Form()

    def take_mistake(self, name: str) -> str | None:
        """What the refusal says of one field. Once fields have taken all that it says, it needs no banner."""
        if not (self.refusal and (errors := self.refusal.errors)):
            return None
        own = [one for one in errors if name in one.field.split(".")]
        others = [one for one in errors if one not in own]
        self.refusal = self.refusal.model_copy(update={"errors": others}) if others else None
        return own[0].message if own else None

    def take_refusal(self) -> Problem | None:
        taken, self.refusal = self.refusal, None
        return taken

    def render(self, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
        status = self.refusal.status if self.refusal else status
        return HTMLResponse(rendering.render(template, visit=self, **context), status)

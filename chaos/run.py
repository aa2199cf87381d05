"""One seed: start everything, let the storm rage, wait for the calm, and have the checker judge."""

import asyncio
import json
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from chaos import wire
from chaos.checker import Violation, check
from chaos.checker.case import Case
from chaos.checker.convergence import fates
from chaos.checker.evidence import Evidence, Json, Wake
from chaos.checker.ledger import Ledger
from chaos.faults import Storm
from chaos.fleet import Fleet
from chaos.handlers import Post
from chaos.people import Clients, People
from chaos.plants import PLANTS
from chaos.proxy import Proxy
from chaos.target import Target
from requal import AsyncClient
from requal.contract.states import Role

_PATIENCE_SECONDS = 120
# The storm is given up as stuck once its faults have come this much slower than planned, each.
_SLOWEST_SECONDS = 3


class Terms(NamedTuple):
    faults: int
    per_second: float
    settle_seconds: float
    plant: str | None = None

    def with_plant(self, plant: str) -> "Terms":
        """Convergence is judged only once the storm is over, so a bug in that gets a short one."""
        if PLANTS[plant].breaks == "convergence":
            return Terms(min(self.faults, 10), self.per_second, min(self.settle_seconds, 10), plant)
        return self._replace(plant=plant)


class Outcome(NamedTuple):
    case: Case
    violations: list[Violation]
    faults: Counter[str]
    settle_seconds: float
    is_as_expected: bool
    """There is no violation; or, with a planted bug, one of the invariant that it breaks."""


async def run(seed: int, terms: Terms, directory: Path) -> Outcome:
    async with AsyncExitStack() as stack:
        fleet = stack.enter_context(Fleet(directory, terms.plant))
        trial = _Trial(seed, terms, fleet, directory / "wakes.jsonl")
        people = await trial.set_up(stack)
        async with asyncio.TaskGroup() as group:
            chores = [group.create_task(fleet.supervise()), group.create_task(people.work())]
            outcome = await trial.conduct(people)
            for chore in chores:
                chore.cancel()
    return outcome


class _Trial:
    def __init__(self, seed: int, terms: Terms, fleet: Fleet, wakes: Path) -> None:
        self._seed, self._terms, self._fleet, self._wakes = seed, terms, fleet, wakes
        self._proxy, self._target = Proxy(fleet.ports), Target()
        self._plant = PLANTS[terms.plant] if terms.plant else None
        self._emphasis = self._plant.emphasis if self._plant else {}

    async def set_up(self, stack: AsyncExitStack) -> People:
        url = await stack.enter_async_context(wire.serving(self._proxy.handle))
        target_url = await stack.enter_async_context(wire.serving(self._target.handle))
        await self._fleet.start_service()

        async def connect(token: str) -> AsyncClient:
            return await stack.enter_async_context(AsyncClient(url, token, retry_seconds=_PATIENCE_SECONDS))

        async def enrol(role: Role) -> str:
            return (await admin.principals.create(role, [role])).token

        admin = await connect(self._fleet.admin_token)
        await admin.policies.set("allow", action="write")
        await admin.targets.set("replay", replay_window_seconds=86_400)
        await admin.targets.set("final", lookup_url=f"{target_url}/lookup", rejects_late_requests=True)
        roles: list[Role] = ["coordinator", "reviewer", "approver"]
        clients = Clients(*[await connect(await enrol(role)) for role in roles])
        self._wakes.touch()
        self._fleet.start_workers(url, await enrol("worker"), Post(target_url, self._wakes))
        await self._fleet.make_durable()
        return People(self._seed, clients, self._target, self._emphasis, self._fleet.mishaps)

    async def conduct(self, people: People) -> Outcome:
        storm, terms = Storm(self._fleet, self._proxy, self._target), self._terms
        async with (
            asyncio.timeout(_PATIENCE_SECONDS + terms.faults * (_SLOWEST_SECONDS + 1 / terms.per_second)),
            asyncio.TaskGroup() as group,
        ):
            raging = group.create_task(storm.rage(self._seed, terms.faults, terms.per_second, self._emphasis))
            if breach := await self._watch(raging):
                raging.cancel()
                return self._outcome(*breach, storm, settle_seconds=0)
        people.is_calm = True
        seconds, evidence = await self._settle(people)
        return self._outcome(*_judge(evidence), storm, seconds)

    def _outcome(
        self, case: Case, violations: list[Violation], storm: Storm, settle_seconds: float
    ) -> Outcome:
        is_as_expected = self._is_decisive(violations) == (self._plant is not None)
        return Outcome(case, violations, storm.landed, settle_seconds, is_as_expected)

    def _is_decisive(self, violations: list[Violation]) -> bool:
        """A planted bug may break other invariants on the way to its own."""
        return any(self._plant is None or self._plant.breaks == found.invariant for found in violations)

    async def _watch(self, storm: asyncio.Task[None]) -> tuple[Case, list[Violation]] | None:
        """Judge ever less often, since each time costs more."""
        started = time.monotonic()
        while not (await asyncio.wait([storm], timeout=1.5 + (time.monotonic() - started) / 4))[0]:
            case, violations = await asyncio.to_thread(_judge, await self._gather())
            if self._is_decisive(violations):
                return case, violations
        return None

    async def _settle(self, people: People) -> tuple[float, Evidence]:
        started = time.monotonic()
        while True:
            await asyncio.sleep(1)
            was_idle, seconds = people.is_idle, time.monotonic() - started
            evidence = await self._gather()
            found = await asyncio.to_thread(lambda export: fates(Ledger(export)), evidence.export)
            if (was_idle and "stuck" not in found.values()) or seconds >= self._terms.settle_seconds:
                evidence.is_final = True
                return seconds, evidence

    async def _gather(self) -> Evidence:
        """The export first, so that the target has seen all that the ledger says it has."""
        exported, export = await self._export()
        *lines, _unfinished = self._wakes.read_text().split("\n")
        wakes = [Wake(*json.loads(line)) for line in lines]
        exchanges, arrivals = list(self._proxy.exchanges), list(self._target.arrivals)
        return Evidence(export, exported, exchanges, wakes, arrivals, list(self._fleet.mishaps))

    async def _export(self) -> tuple[float, list[Json]]:
        headers = {"host": wire.LOOPBACK, "authorization": f"Bearer {self._fleet.admin_token}"}
        request = wire.Request("GET", "/v1/export", headers, b"")
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                for replica in self._fleet.replicas:
                    with suppress(*wire.BROKEN):
                        asked = time.time()
                        response = await wire.send(replica.port, request) if replica.port else None
                        if response and b'"type":"end"' in response.body[-200:]:
                            return asked, [json.loads(line) for line in response.body.splitlines()]
                await asyncio.sleep(0.2)


def _judge(evidence: Evidence) -> tuple[Case, list[Violation]]:
    case = Case(evidence)
    return case, check(case)

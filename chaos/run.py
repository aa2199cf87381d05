"""One seed: start everything, inject the faults, let the work settle, and have the checker judge."""

import asyncio
import json
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from chaos import wire, workspace
from chaos.checker import Violation, check
from chaos.checker.case import Case
from chaos.checker.convergence import fates
from chaos.checker.evidence import Evidence, Json, Wake
from chaos.checker.ledger import Ledger
from chaos.checker.terms import FINANCE
from chaos.faults import Injector
from chaos.fleet import Fleet
from chaos.handlers import Post
from chaos.people import Brief, Clients, People
from chaos.plants import PLANTS, emphasis_of
from chaos.proxy import Proxy
from chaos.target import Target
from chaos.verdict import Verdict, judge
from chaos.workloads import WORKERS, WORKLOADS
from requal import AsyncClient
from requal.contract.states import Role

_PATIENCE_SECONDS = 300
# A run is given up as stuck once its faults have come this much slower than planned, each.
_SLOWEST_SECONDS = 20


class Terms(NamedTuple):
    faults: int
    per_second: float
    work: float
    settle_seconds: float
    plants: tuple[str, ...] = ()

    def with_plants(self, plants: tuple[str, ...]) -> "Terms":
        """Convergence is judged only after the last fault, so a bug in that gets few faults."""
        if any(PLANTS[name].breaks == "convergence" for name in plants):
            return self._replace(faults=min(self.faults, 10), settle_seconds=6, plants=plants)
        return self._replace(plants=plants)


class Outcome(NamedTuple):
    evidence: Evidence
    verdict: Verdict
    faults: Counter[str]
    is_as_expected: bool
    """There is no violation; or, with planted bugs, one of each invariant that they break."""


async def run(seed: int, terms: Terms, directory: Path) -> Outcome:
    async with AsyncExitStack() as stack:
        fleet = stack.enter_context(Fleet(directory, terms.plants))
        trial = _Trial(seed, terms, fleet, directory / "wakes.jsonl")
        people = await trial.set_up(stack)
        stack.push(lambda error, *_: trial.keep_evidence(directory / "evidence.json") if error else None)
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
        self._evidence: Evidence | None = None
        self._plants = [PLANTS[name] for name in terms.plants]
        self._emphasis = emphasis_of(self._plants)

    async def set_up(self, stack: AsyncExitStack) -> People:
        url = await stack.enter_async_context(wire.serving(self._proxy.handle))
        target_url = await stack.enter_async_context(wire.serving(self._target.handle))
        await self._fleet.start_service()

        async def connect(token: str) -> AsyncClient:
            return await stack.enter_async_context(AsyncClient(url, token, retry_seconds=_PATIENCE_SECONDS))

        async def enrol(name: str, *roles: Role, groups: str | None = None) -> str:
            return (await admin.principals.create(name, roles, groups=groups)).token

        admin = await connect(self._fleet.admin_token)
        await workspace.configure(admin, target_url)
        clients = Clients(
            await connect(
                await enrol("coordinator", "coordinator", "reviewer")
            ),  # to create tasks that judge
            await connect(await enrol("reviewer", "reviewer")),
            await connect(await enrol("approver", "approver")),
            [await connect(await enrol(name, "approver", groups="finance")) for name in FINANCE],
        )
        self._wakes.touch()
        tokens = [await enrol(name, "worker") for name in WORKERS]
        self._fleet.start_workers(url, tokens, Post(target_url, self._wakes))
        await self._fleet.make_durable()
        workloads = [plant.workload for plant in self._plants] or list(WORKLOADS)
        brief = Brief(self._seed, workloads, self._emphasis, lambda: self._proxy.lease_seconds)
        return People(brief, clients, self._target, self._fleet.mishaps)

    async def conduct(self, people: People) -> Outcome:
        terms = self._terms
        injector = Injector(self._fleet, self._proxy, self._target, self._emphasis if self._plants else None)
        async with (
            asyncio.timeout(_PATIENCE_SECONDS + terms.faults * (_SLOWEST_SECONDS + 1 / terms.per_second)),
            asyncio.TaskGroup() as group,
        ):
            injecting = group.create_task(
                injector.run(self._seed, terms.faults, terms.per_second, terms.work)
            )
            if breach := await self._watch(injecting):
                injecting.cancel()
                return self._outcome(breach, injector)
        people.is_calm = True
        return self._outcome(await self._settle(), injector)

    def keep_evidence(self, file: Path) -> None:
        """The last that was gathered, for a run that breaks off."""
        if self._evidence:
            self._evidence.save(file)

    def _outcome(self, evidence: Evidence, injector: Injector) -> Outcome:
        verdict = judge(evidence)
        is_as_expected = self._is_decisive(verdict.violations) == bool(self._plants)
        return Outcome(evidence, verdict, injector.landed, is_as_expected)

    def _is_decisive(self, violations: list[Violation]) -> bool:
        """A planted bug may break other invariants on the way to its own."""
        broken = {found.invariant for found in violations}
        return bool(broken) and broken.issuperset(plant.breaks for plant in self._plants)

    async def _watch(self, injecting: asyncio.Task[None]) -> Evidence | None:
        """Judge ever less often, since each time costs more; and seldom where no violation is expected."""
        started, (least, share) = time.monotonic(), (1, 0.25) if self._plants else (30, 2)
        while not (await asyncio.wait([injecting], timeout=least + (time.monotonic() - started) * share))[0]:
            evidence = await self._gather()
            if self._is_decisive(await asyncio.to_thread(lambda seen: check(Case(seen)), evidence)):
                return evidence
        return None

    async def _settle(self) -> Evidence:
        started, patience = time.monotonic(), self._terms.settle_seconds + 2 * self._proxy.lease_seconds
        while True:
            await asyncio.sleep(1 + (time.monotonic() - started) / 4)
            seconds = time.monotonic() - started
            evidence = await self._gather()
            found = await asyncio.to_thread(lambda export: fates(Ledger(export)), evidence.export)
            if "stuck" not in found.values() or seconds >= patience:
                evidence.is_final = True
                return evidence

    async def _gather(self) -> Evidence:
        """The export first, so that the target has seen all that the ledger says it has."""
        exported, export = await self._export()
        *lines, _unfinished = self._wakes.read_text().split("\n")
        wakes = [Wake(*json.loads(line)) for line in lines]
        exchanges, arrivals = list(self._proxy.exchanges), list(self._target.arrivals)
        self._evidence = Evidence(export, exported, exchanges, wakes, arrivals, list(self._fleet.mishaps))
        return self._evidence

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

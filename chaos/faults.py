"""The faults, and what deals them out. One counts only if it found something to hit."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import NamedTuple

from chaos.fleet import Fleet, Member
from chaos.proxy import Proxy
from chaos.target import CONNECTED, DIRECT, MISHAPS, Target

_TRAP_SECONDS = 4
_POLL_SECONDS = 0.05
_LONGEST_WAIT_LEASES = 2
# How many attempts must finish for each fault, by what it hits.
_MESSAGE, _WORKER, _REPLICA, _POSTGRES = 0.3, 2, 2.5, 6
# A lost reply is aimed at one of these, or heartbeats would take most of them.
_WRITES = (
    ("claim",),
    ("attempts/report",),
    ("operations/begin",),
    ("operations/result",),
    ("attempts/heartbeat", "attempts/yield", "attempts/stopped"),
    ("attempts/operations", "operations/approve", "operations/resolve"),
    ("create", "tasks/reviews", "tasks/stop"),
    ("grants/write", "grants/approve", "tasks/recover"),
    ("gateway", "operations/send"),
    ("child", "tasks/budget"),
)


class Fault(NamedTuple):
    description: str
    weight: float
    attempts_after: float
    inject: Callable[[random.Random], Awaitable[bool]]


class Injector:
    def __init__(
        self, fleet: Fleet, proxy: Proxy, target: Target, emphasis: Mapping[str, float] | None
    ) -> None:
        """`emphasis` is for a run with planted bugs, which may leave some kinds nothing to hit."""
        self.landed = Counter[str]()
        """By description."""
        self._fleet, self._proxy, self._target = fleet, proxy, target
        self._emphasis = emphasis
        self._due = 0.0
        """How many attempts must have finished before the next fault."""
        self._database = asyncio.Lock()
        workers, replicas = fleet.workers, fleet.replicas
        restart, crash = fleet.restart_postgres, fleet.crash_postgres
        self._faults = {
            "kill_replica": Fault("Replica killed", 4, _REPLICA, partial(_end, replicas, SIGKILL)),
            "kill_sender": Fault("Replica killed mid-send", 4, _REPLICA, self._kill_sender),
            "term_replica": Fault("Replica shut down", 1, _REPLICA, partial(_end, replicas, SIGTERM)),
            "freeze_replica": Fault("Replica frozen", 1, _REPLICA, partial(self._freeze, replicas)),
            "kill_worker": Fault("Worker killed", 10, _WORKER, partial(_end, workers, SIGKILL)),
            "term_worker": Fault("Worker shut down", 3, _WORKER, partial(_end, workers, SIGTERM)),
            "freeze_worker": Fault("Worker frozen", 7, _WORKER, partial(self._freeze, workers)),
            "restart_postgres": Fault(
                "Postgres restarted", 1, _POSTGRES, partial(self._disrupt_postgres, restart)
            ),
            "crash_postgres": Fault("Postgres crashed", 2, _POSTGRES, partial(self._disrupt_postgres, crash)),
            "drop_reply": Fault("Reply dropped after commit", 49, _MESSAGE, self._drop_reply),
            "fail_target": Fault("Worker's send disrupted", 9, _MESSAGE, partial(self._fail, DIRECT)),
            "fail_gateway": Fault("Gateway's send disrupted", 9, _MESSAGE, partial(self._fail, CONNECTED)),
        }

    async def run(self, seed: int, count: int, per_second: float, work: float) -> None:
        """Until `count` have landed, with no plant one of every kind, and every frozen process has thawed."""
        rng, faults = random.Random(f"{seed} faults"), list(self._faults.values())
        odds = [fault.weight * (self._emphasis or {}).get(name, 1) for name, fault in self._faults.items()]
        async with asyncio.TaskGroup() as injecting:
            while (is_short := self.landed.total() < count) or (self._emphasis is None and self._missing()):
                fault = rng.choices(faults, odds)[0] if is_short else rng.choice(self._missing())
                await self._wait_for_work(rng.expovariate(per_second))
                injecting.create_task(
                    self._inject(fault, work * fault.attempts_after, random.Random(rng.random()))
                )

    def _missing(self) -> list[Fault]:
        return [fault for fault in self._faults.values() if not self.landed[fault.description]]

    async def _wait_for_work(self, seconds: float) -> None:
        """On a slow machine it lasts longer, since a service that is always down can break no promise."""
        await asyncio.sleep(seconds)
        try:
            async with asyncio.timeout(_LONGEST_WAIT_LEASES * self._proxy.lease_seconds):
                while self._proxy.finished < self._due:
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            self._due = self._proxy.finished

    async def _inject(self, fault: Fault, attempts_after: float, rng: random.Random) -> None:
        self._due += attempts_after
        if await fault.inject(rng):
            self.landed[fault.description] += 1
        else:
            self._due -= attempts_after

    async def _disrupt_postgres(self, disrupt: Callable[[], bool], _: random.Random) -> bool:
        """Straight after an acknowledgement, when a commit that is not yet durable has most to lose."""
        if self._database.locked():
            return False
        async with self._database:
            await self._proxy.traps.lay("notice", _TRAP_SECONDS)
            return await self._fleet.database_is_up() and disrupt()

    async def _freeze(self, members: list[Member], rng: random.Random) -> bool:
        if victim := _victim(members, rng):
            victim.is_frozen = True
            victim.child.signal(SIGSTOP)
            try:
                await asyncio.sleep(self._proxy.lease_seconds + rng.uniform(0.2, 1.5))
            finally:
                victim.child.signal(SIGCONT)
                victim.is_frozen = False
        return victim is not None

    async def _drop_reply(self, rng: random.Random) -> bool:
        return await self._proxy.traps.lay("drop", _TRAP_SECONDS, only=rng.choice(_WRITES))

    async def _fail(self, targets: Collection[str], rng: random.Random) -> bool:
        return await self._target.traps.lay(rng.choice(MISHAPS), _TRAP_SECONDS, only=targets)

    async def _kill_sender(self, rng: random.Random) -> bool:
        """Once the target has the gateway's request, and before it answers."""
        if not await self._target.traps.lay("reply held", _TRAP_SECONDS, only=CONNECTED):
            return False
        port = self._proxy.port_serving(*self._target.held)
        senders = [replica for replica in self._fleet.replicas if port and replica.port == port]
        return await _end(senders, SIGKILL, rng)


def _victim(members: list[Member], rng: random.Random) -> Member | None:
    well = [member for member in members if member.is_well]
    return rng.choice(well) if well else None


async def _end(members: list[Member], number: int, rng: random.Random) -> bool:
    if victim := _victim(members, rng):
        victim.is_doomed = True
        victim.child.signal(number)
    return victim is not None

"""Agents that try anything at any moment, and keep one rule: send once for each `begin` that succeeds.

The story keeps its own account of who may begin, and takes the count of effects from the target.
"""

import random
from collections import Counter
from dataclasses import dataclass, field

import httpx

from requal.contract.errors import Refused
from tests.harness.actors import Json

# In seconds, and so long that the real time which a story takes decides nothing.
POLL_GAP, LEASE, WINDOW, APPROVALS = 300, 10_000, 17_000, (8_000, 500_000)
STEPS = 30
SETTLED = ("succeeded", "failed")
UNSETTLED = ("in_flight", "received", "unknown")


class AppliedTwice(AssertionError):
    pass


class AppliedWithoutLeave(AssertionError):
    pass


class Misrecorded(AssertionError):
    pass


@dataclass
class World:
    server: object
    target: object
    network: httpx.AsyncClient
    worker: object
    approver: object
    reached: Counter = field(default_factory=Counter)


@dataclass
class Permit:
    holder: Json
    send: int
    key: str
    is_valid: bool
    outcome: str | None = None


class Story:
    """One task with one operation, from its first claim until a person has settled whatever is left."""

    def __init__(self, world, seed):
        self.world, self.target, self.admin = world, world.target, world.server.admin
        self.random, self.name = random.Random(seed), f"story-{seed}"
        self.now = 0
        self.live = None
        self.awake = []  # workers that still run, whether or not they hold the task
        self.is_in_inbox, self.is_stopped = True, False
        self.approved_until = 0
        self.operation = None
        self.unsent, self.unrecorded, self.departed = [], [], []
        self.first_begun_at = {}
        self.log = []

    async def play(self):
        await self.admin.create(self.name, lease_seconds=LEASE, stall_seconds=None, deadline_seconds=10**6)
        try:
            for move in (self.claim, self.approve):
                await self.make(move)
            for _ in range(STEPS):
                moves = {move: weight for move, weight in self.moves().items() if weight}
                if not moves:
                    break
                await self.make(*self.random.choices(list(moves), list(moves.values())))
            await self.converge()
        except AssertionError as error:
            error.add_note(f"{self.name}: {', '.join(self.log)}")
            raise

    def moves(self):
        state, held = self.operation.state, self.target.held(self.name)
        in_transit = bool(self.unsent or held)
        is_over = (state in SETTLED or self.is_stopped) and self.log[-1].startswith("begin")
        if is_over and not (in_transit or self.unrecorded):
            return {}
        in_doubt, may_run = state in ("unknown", "received"), not self.is_stopped
        may_send = self.operation.replayable or state not in (*SETTLED, *UNSETTLED)
        return {
            self.begin: bool(self.awake) * (10 if self.live and state != "in_flight" else 1.5),
            self.send: bool(self.unsent) * 8,
            self.record: bool(self.unrecorded) * 6,
            self.arrive: bool(held) * 2,
            self.poll: in_doubt * (6 if held else 3),
            self.look_up: in_doubt * bool(self.awake) * (5 if held else 2),
            self.resolve: (in_doubt and not in_transit) * 1,
            self.approve: (may_run and bool(self.live) and may_send and self.now >= self.approved_until) * 6,
            self.claim: (may_run and not self.live) * (2 if self.is_in_inbox and not may_send else 10),
            self.die: bool(self.live) * 1,
            self.freeze: bool(self.live) * 1.5,
            self.recover: (may_run and bool(self.live)) * 1,
            self.wait_long: (state not in SETTLED) * (0.5 if state == "in_flight" else 2),
            self.stop: may_run * 0.4,
        }

    async def make(self, move):
        try:
            await move()
            self.log.append(move.__name__)
        except Refused as refused:
            assert refused.problem.status == 409, refused
            self.log.append(f"{move.__name__} ({refused.code})")
            self.reach(f"{move.__name__} refused: {refused.code}")
        self.check()

    def check(self):
        applied = [request for request in self.target.applied if request.name == self.name]
        if len(applied) > 1:
            raise AppliedTwice(applied)
        for key in {request.key for request in applied}:
            if not all(permit.is_valid for permit in self.departed if permit.key == key):
                raise AppliedWithoutLeave(key)
        # This target never runs an effect and fails, so `failed` could only be its refusal of a barred key.
        if self.operation.state not in UNSETTLED and len(applied) != (self.operation.state == "succeeded"):
            raise Misrecorded(applied, self.operation)
        if self.operation.state == "failed":
            raise Misrecorded(self.operation)

    def reach(self, situation):
        self.world.reached[situation] += 1

    # What workers do.

    async def claim(self):
        if not self.is_in_inbox:
            await self.recover()
        self.live = await self.world.worker.claim(self.name)
        self.is_in_inbox = False
        self.awake.append(self.live)
        if self.operation:
            self.reach(f"recovered while {self.operation.state}")
        await self.propose()

    async def propose(self):
        proposal = {"key": "k", "target": "prod", "action": "deploy", "arguments": {"name": self.name}}
        self.operation = await self.world.worker.act(self.live, "operations", **proposal)

    async def begin(self):
        holder = self.random.choice([*self.awake, *[self.live] * 5] if self.live else self.awake)
        before = self.operation.state
        await self.post(holder, "begin")
        is_valid = holder is self.live and not self.is_stopped and self.now < self.approved_until
        self.unsent.append(Permit(holder, self.operation.send, self.operation.idempotency_key, is_valid))
        self.first_begun_at.setdefault(self.operation.idempotency_key, self.now)
        self.reach(f"begun when {before}")

    async def send(self, permit=None):
        permit = permit or self.random.choice(self.unsent)
        self.unsent.remove(permit)
        self.unrecorded.append(permit)
        fate = self.random.choices(
            ["clean", "unconnected", "dropped", "late", "reply_lost", "queued"], [1, 2, 3, 5, 4, 1]
        )[0]
        self.reach(f"sent: {fate}")
        permit.outcome = "not_applied" if fate == "unconnected" else await self.transmit(permit, fate)

    async def transmit(self, permit, fate):
        self.departed.append(permit)
        if fate != "clean":
            self.target.fail_next(self.name, fate)
        had_effect = self.target.count(self.name)
        try:
            reply = await self.world.network.post(
                f"{self.target.url}/effects",
                json={"name": self.name},
                headers={"Idempotency-Key": permit.key},
            )
        except httpx.RemoteProtocolError:
            return "unknown"
        finally:
            if had_effect and fate != "dropped":
                self.reach("sent again after it was applied")
        return {200: "succeeded", 202: "received", 410: "failed"}[reply.status_code]

    async def record(self):
        permit = self.unrecorded.pop(self.random.randrange(len(self.unrecorded)))
        await self.post(permit.holder, "result", send=permit.send, outcome=permit.outcome)
        if permit.holder is not self.live:
            self.reach("result from an ended attempt")

    async def look_up(self):
        """A worker takes any "not found" for the last word."""
        self.maybe_lag()
        found = self.target.look_up(self.operation.idempotency_key)
        finding = found["finding"].replace("not_found", "absent_final")
        await self.post(self.live or self.awake[-1], "lookups", send=self.operation.send, finding=finding)
        self.note_finding("worker", finding)

    async def post(self, holder, verb, **body):
        path = f"/v1/operations/{self.operation.id}/{verb}"
        self.operation = await self.world.worker.holding(holder).post(
            path, attempt_id=holder.attempt.id, **body
        )

    # What befalls them.

    async def arrive(self):
        before = self.target.count(self.name)
        self.target.release(self.name)
        self.reach(f"late request {'applied' if self.target.count(self.name) > before else 'had no effect'}")

    async def die(self):
        self.awake.remove(self.live)
        self.unsent = [permit for permit in self.unsent if permit.holder is not self.live]
        self.unrecorded = [permit for permit in self.unrecorded if permit.holder is not self.live]
        self.reach(f"died while {self.operation.state}")
        await self.freeze()

    async def freeze(self):
        """For longer than its lease. It then carries on as if nothing had happened."""
        self.live = None
        await self.advance(LEASE)
        await self.world.server.sweep("attempts")
        await self.refresh()

    async def wait_long(self):
        """Long enough for an approval to expire and a replay window to close, with the lease kept."""
        for _ in range(2 if self.live else 1):
            await self.advance(LEASE * (0.9 if self.live else 1.8))
        await self.refresh()

    async def advance(self, seconds):
        for key, begun_at in self.first_begun_at.items():
            if self.target.replay_safe and self.now + seconds >= begun_at + WINDOW:
                await self.drain(key)  # the window leaves room for the longest delay
                self.target.forget(key)
        self.now += seconds
        await self.world.server.advance(seconds)
        if self.live:
            await self.world.worker.act(self.live, "heartbeat")

    async def drain(self, key=None):
        for permit in [permit for permit in self.unsent if key in (None, permit.key)]:
            await self.send(permit)
        while any(key in (None, request.key) for request in self.target.held(self.name)):
            await self.arrive()

    # What the service and people do.

    async def poll(self):
        self.maybe_lag()
        await self.advance(POLL_GAP)
        await self.world.server.sweep("lookups")
        await self.refresh()
        for lookup in self.operation.lookups[-1:]:
            self.note_finding("worker" if lookup.by == "worker" else "poll", lookup.finding)

    async def approve(self):
        await self.propose()
        path = f"/v1/operations/{self.operation.id}/approve"
        ttl = self.random.choice(APPROVALS)
        self.operation = await self.world.approver.post(path, digest=self.operation.digest, ttl_seconds=ttl)
        self.approved_until = self.now + ttl

    async def recover(self):
        """Perhaps while the old worker is alive and well."""
        await self.admin.recover(self.name)
        self.live, self.is_in_inbox = None, True
        await self.refresh()

    async def stop(self):
        await self.admin.post(f"/v1/tasks/{self.name}/stop")
        self.is_stopped = True
        self.reach(f"stopped while {self.operation.state}")

    async def resolve(self):
        """Truthfully, and only when nothing is on its way."""
        outcome = "succeeded" if self.target.count(self.name) else "not_applied"
        path = f"/v1/operations/{self.operation.id}/resolve"
        self.operation = await self.world.approver.post(path, outcome=outcome, reason="I read its log.")

    async def converge(self):
        await self.drain()
        await self.admin.post(f"/v1/tasks/{self.name}/stop", force=True, reason="The story is over.")
        await self.refresh()
        if self.operation.state in UNSETTLED:
            await self.resolve()
        self.check()
        assert self.operation.state not in UNSETTLED

    async def refresh(self):
        self.operation = await self.admin.get(f"/v1/operations/{self.operation.id}")

    def maybe_lag(self):
        self.target.lag(self.name, self.random.choice([0, 1, 1]))

    def note_finding(self, who, finding):
        truth = (
            "applied"
            if self.target.count(self.name)
            else "on its way"
            if self.target.held(self.name)
            else "lost"
        )
        self.reach(f"{who} found {finding} when {truth}")

"""All that the checker is told. Times are this machine's, in seconds since the epoch, as are Postgres's."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

Json = dict[str, Any]


class Exchange(NamedTuple):
    """A request to the service, as the proxy saw it. An answer that it then dropped still counts."""

    sent: float
    """For a repeat under one Idempotency-Key, when the first was sent: the answer may be that old."""
    answered: float
    method: str
    path: str
    request: Json
    status: int
    answer: Json


class Wake(NamedTuple):
    """A handler started."""

    at: float
    task: str
    attempt_id: str


class Arrival(NamedTuple):
    """A request reached a target. Its place among the arrivals is the number of its receipt."""

    at: float
    target: str
    key: str
    body: Json
    applied: bool

    @property
    def effect(self) -> str:
        return str(self.body["effect"])

    @property
    def by_gateway(self) -> bool:
        return self.target.startswith("gateway-")


@dataclass
class Evidence:
    export: list[Json]
    exported: float
    """When the export was asked for. All that was acknowledged by then must be in it."""
    exchanges: list[Exchange]
    wakes: list[Wake]
    arrivals: list[Arrival]
    mishaps: list[str] = field(default_factory=list)
    is_final: bool = False
    """The faults have ended, and the tasks have had their time to settle."""

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(vars(self)))

    @classmethod
    def load(cls, file: Path) -> Self:
        fields = json.loads(file.read_text())
        for name, kind in (("exchanges", Exchange), ("wakes", Wake), ("arrivals", Arrival)):
            fields[name] = [kind(*row) for row in fields[name]]
        return cls(**fields)

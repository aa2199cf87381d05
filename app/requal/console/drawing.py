"""Lays a graph of tasks out in columns, each task to the right of all that it waits for."""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from requal.contract.facts import PrerequisiteStatus, Status
from requal.services.monitoring.triage import Graph

WIDTH, HEIGHT = 176, 52
_COLUMN_GAP, _ROW_GAP, _MARGIN = 72, 14, 8
# An edge keeps a gap free in each column that it crosses. Past this many, it passes behind the tasks.
_MOST_GAPS = 3_000


class Node(NamedTuple):
    status: Status
    x: int
    y: int


class Edge(NamedTuple):
    task_id: str
    prerequisite: PrerequisiteStatus
    kind: str
    path: str


class Drawing(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int
    more: bool


@dataclass(eq=False)
class _Place:
    """Room in a column: for a task, or, with no height, for an edge to pass."""

    column: int
    height: int = 0
    middle: float = 0
    before: list["_Place"] = field(default_factory=list)
    after: list["_Place"] = field(default_factory=list)

    @property
    def left(self) -> int:
        return _MARGIN + self.column * (WIDTH + _COLUMN_GAP)


def draw(graph: Graph) -> Drawing:
    tasks = {status.id: status for status in sorted(graph.tasks, key=lambda status: status.id)}
    links = [
        (status.id, prerequisite)
        for status in tasks.values()
        for prerequisite in status.dependencies.prerequisites
        if prerequisite.task in tasks
    ]
    columns = _columns(list(tasks), [(link.task, id_) for id_, link in links])
    places = {id_: _Place(columns[id_], HEIGHT) for id_ in tasks}
    routes = _routes([(places[link.task], places[id_]) for id_, link in links])
    everywhere = list(dict.fromkeys([*places.values(), *(place for route in routes for place in route)]))
    _arrange(everywhere)
    nodes = [Node(tasks[id_], place.left, round(place.middle - HEIGHT / 2)) for id_, place in places.items()]
    return Drawing(
        nodes=sorted(nodes, key=lambda node: (node.x, node.y)),
        edges=[Edge(*link, _kind(link[1]), _path(route)) for link, route in zip(links, routes, strict=True)],
        width=max(place.left for place in everywhere) + WIDTH + _MARGIN,
        height=round(max(place.middle + place.height / 2 for place in everywhere)) + _MARGIN,
        more=graph.more,
    )


def _kind(prerequisite: PrerequisiteStatus) -> str:
    return "bound" if prerequisite.verdict == "satisfied" and prerequisite.bound else prerequisite.verdict


def _columns(ids: list[str], edges: list[tuple[str, str]]) -> dict[str, int]:
    upstreams: dict[str, list[str]] = {id_: [] for id_ in ids}
    dependants = defaultdict(list)
    for upstream, dependant in edges:
        upstreams[dependant].append(upstream)
        dependants[upstream].append(dependant)
    columns: dict[str, int] = {}
    for id_ in TopologicalSorter(upstreams).static_order():
        columns[id_] = max((columns[upstream] + 1 for upstream in upstreams[id_]), default=0)
    # A task that waits for nothing stands next to its first dependant, rather than far to the left.
    for id_, own in dependants.items():
        if not upstreams[id_]:
            columns[id_] = min(columns[dependant] for dependant in own) - 1
    return columns


def _routes(ends: list[tuple[_Place, _Place]]) -> list[list[_Place]]:
    routes, gaps_left = [], _MOST_GAPS
    for start, end in ends:
        crossed = range(start.column + 1, end.column)
        gaps = [_Place(column) for column in crossed] if len(crossed) <= gaps_left else []
        gaps_left -= len(gaps)
        routes.append([start, *gaps, end])
        for earlier, later in pairwise(routes[-1]):
            earlier.after.append(later)
            later.before.append(earlier)
    return routes


def _arrange(places: list[_Place]) -> None:
    """Sweep right, left and right, moving each place level with its neighbours, to uncross edges."""
    by_column = defaultdict(list)
    for place in places:
        by_column[place.column].append(place)
    for rightwards in (True, False, True):
        for column in sorted(by_column, reverse=not rightwards):
            for place in by_column[column]:
                if neighbours := place.before if rightwards else place.after:
                    place.middle = fmean([neighbour.middle for neighbour in neighbours])
            _spread(by_column[column])
    top = min(place.middle - place.height / 2 for place in places)
    for place in places:
        place.middle += _MARGIN - top
    for place in places:
        place.before.sort(key=lambda source: source.middle)


def _spread(column: list[_Place]) -> None:
    """Push overlapping places apart, and keep the column as a whole where it was."""
    column.sort(key=lambda place: place.middle)
    centre = fmean([place.middle for place in column])
    for above, below in pairwise(column):
        below.middle = max(below.middle, above.middle + (above.height + below.height) / 2 + _ROW_GAP)
    drift = fmean([place.middle for place in column]) - centre
    for place in column:
        place.middle -= drift


def _path(route: list[_Place]) -> str:
    steps = [f"M{route[0].left + WIDTH} {route[0].middle:.0f}"]
    for earlier, later in pairwise(route):
        bend = (earlier.left + WIDTH + later.left) // 2
        level = _entry(later, earlier)
        steps.append(f"C{bend} {earlier.middle:.0f} {bend} {level:.0f} {later.left - 10} {level:.0f}")
        steps.append("h9" if later.height else f"H{later.left + WIDTH}")
    return "".join(steps)


def _entry(place: _Place, source: _Place) -> float:
    """Edges into one task end apart, so that each one's head shows."""
    spacing = min(_ROW_GAP, place.height / (len(place.before) + 1))
    return place.middle + spacing * (place.before.index(source) - (len(place.before) - 1) / 2)

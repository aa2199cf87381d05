from itertools import combinations
from types import SimpleNamespace as Fake

from hypothesis import given
from hypothesis import strategies as st

from requal.console.drawing import HEIGHT, WIDTH, draw
from requal.services.monitoring.triage import Graph

EDGES = st.sets(st.sampled_from(list(combinations("abcdefghi", 2))))


def graph_of(edges):
    def status(id_):
        own = [Fake(task=up, verdict="waiting", bound=None) for up, down in sorted(edges) if down == id_]
        return Fake(id=id_, dependencies=Fake(prerequisites=own))

    return Graph([status(id_) for id_ in "abcdefghi"], more=False)


@given(EDGES)
def test_every_edge_runs_rightwards_and_no_task_covers_another(edges):
    drawing = draw(graph_of(edges))
    nodes = {node.status.id: node for node in drawing.nodes}
    assert {(edge.prerequisite.task, edge.task_id) for edge in drawing.edges} == edges
    assert all(nodes[up].x + WIDTH < nodes[down].x for up, down in edges)
    for one, other in combinations(drawing.nodes, 2):
        assert abs(one.x - other.x) > WIDTH or abs(one.y - other.y) > HEIGHT
    for node in drawing.nodes:
        assert 0 <= node.x <= drawing.width - WIDTH
        assert 0 <= node.y <= drawing.height - HEIGHT


def test_an_edge_passes_beside_the_task_that_it_skips():
    drawing = draw(graph_of({("a", "b"), ("b", "c"), ("a", "c")}))
    (skipped,) = [node for node in drawing.nodes if node.status.id == "b"]
    (edge,) = [edge for edge in drawing.edges if (edge.prerequisite.task, edge.task_id) == ("a", "c")]
    level = int(edge.path.partition("H")[0].split()[-1])
    assert not skipped.y <= level <= skipped.y + HEIGHT

"""Laying out the boxes of one level, top down.

Edges run straight down through a row and bend only in the gaps between rows, so they never cross a box.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from onnxscope.layout import ranking
from onnxscope.layout.placing import LayeredGraph, order_rows, place

# Long edges drive both the cost and the width, so one over this many rows is drawn as a stub at each end.
LONGEST_EDGE = 32
STUB_SIZE = (112.0, 16.0)
_GAP, _SMALL_GAP, _WIDEST_GAP = 32.0, 10.0, 120.0

Point = tuple[float, float]


class Link(NamedTuple):
    """An offset is where the link meets a port, from the box's centre. Links of one bundle share their trunk."""

    source: int
    target: int
    source_offset: float | None
    target_offset: float | None
    bundle: int


class Stub(NamedTuple):
    x: float
    y: float
    link: int
    is_start: bool


class Level(NamedTuple):
    """Corners are top left. A route runs from its source to its target, in two pieces if it has stubs."""

    corners: list[Point]
    routes: list[list[list[Point]]]
    stubs: list[Stub]
    width: float
    height: float


def lay_out(
    sizes: Sequence[Point],
    links: Sequence[Link],
    tops: Collection[int],
    bottoms: Collection[int],
    check: Callable[[], None],
) -> Level:
    """`tops` and `bottoms` are the vertices that are ports on the level's border."""
    places = ranking.acyclic_order(len(sizes), [link[:2] for link in links])
    pairs = [
        (a, b) if places[a] < places[b] else (b, a)
        for a, b, *_ in links
        if a != b and (places[a] < places[b] or not (a in tops or b in bottoms))
    ]
    rows, weights = ranking.rows(places, pairs, tops, bottoms)
    graph = LayeredGraph()
    for row, (width, _), weight in zip(rows, sizes, weights, strict=True):
        graph.add(row, width, weight)
    router = _Router(graph, [height for _, height in sizes])
    chains = [router.chains_of(number, link) for number, link in enumerate(links)]
    layers = order_rows(graph, check)
    centres = place(graph, layers, check)
    left = min((x - width / 2 for x, width in zip(centres, graph.widths, strict=True)), default=0)
    geometry = _Geometry(graph, router.heights, layers, [x - left for x in centres])
    return Level(
        [geometry.corner(vertex) for vertex in range(len(sizes))],
        [[geometry.route(chain) for chain in pieces] for pieces in chains],
        [Stub(*geometry.corner(vertex), link, is_start) for vertex, link, is_start in router.stubs],
        max((x - left + width / 2 for x, width in zip(centres, graph.widths, strict=True)), default=0),
        geometry.bottoms[-1],
    )


class _Chain(NamedTuple):
    """The vertices that a route passes, from the top."""

    vertices: list[int]
    upper_offset: float | None
    lower_offset: float | None
    runs_up: bool = False


class _Router:
    """Leads links through the rows between their ends."""

    def __init__(self, graph: LayeredGraph, heights: list[float]) -> None:
        self._graph, self.heights = graph, heights
        self.stubs: list[tuple[int, int, bool]] = []
        self._trunks: dict[tuple[int, int], list[int]] = {}
        self._starts: dict[tuple[int, int], int] = {}

    def chains_of(self, number: int, link: Link) -> list[_Chain]:
        source, target, rows = link.source, link.target, self._graph.rows
        span = rows[target] - rows[source]
        if 0 < span <= LONGEST_EDGE:
            return [self._chain(source, target, link.source_offset, link.target_offset, link.bundle)]
        if -LONGEST_EDGE <= span < 0 and link.source_offset is None and link.target_offset is None:
            return [self._chain(target, source, None, None, -1 - number)._replace(runs_up=True)]
        if (source, link.bundle) not in self._starts:
            self._starts[source, link.bundle] = self._stub(rows[source] + 1, number, is_start=True)
        start, end = self._starts[source, link.bundle], self._stub(rows[target] - 1, number, is_start=False)
        return [
            self._chain(source, start, link.source_offset, None, 0),
            self._chain(end, target, None, link.target_offset, 0),
        ]

    def _stub(self, row: int, link: int, *, is_start: bool) -> int:
        self.stubs.append((self._graph.add(row, STUB_SIZE[0]), link, is_start))
        self.heights.append(STUB_SIZE[1])
        return self.stubs[-1][0]

    def _chain(
        self, upper: int, lower: int, upper_offset: float | None, lower_offset: float | None, bundle: int
    ) -> _Chain:
        graph, trunk = self._graph, self._trunks.setdefault((upper, bundle), [upper])
        span = graph.rows[lower] - graph.rows[upper]
        while len(trunk) < span:
            trunk.append(graph.add(graph.rows[upper] + len(trunk)))
            self.heights.append(0.0)
            graph.join(trunk[-2], trunk[-1], (upper_offset or 0.0) if len(trunk) == 2 else 0.0, 0.0)
        graph.join(trunk[span - 1], lower, (upper_offset or 0.0) if span == 1 else 0.0, lower_offset or 0.0)
        return _Chain([*trunk[:span], lower], upper_offset, lower_offset)


class _Geometry:
    def __init__(
        self, graph: LayeredGraph, heights: list[float], layers: list[list[int]], centres: list[float]
    ) -> None:
        self._graph, self._heights, self._centres = graph, heights, centres
        self.tops: list[float] = []
        self.bottoms: list[float] = []
        y, had_boxes = 0.0, False
        for layer in layers:
            height = max((heights[vertex] for vertex in layer), default=0.0)
            hops = [(vertex, *hop) for vertex in layer for hop in graph.above[vertex]]
            reach = max((abs(centres[v] + ours - centres[u] - theirs) for v, u, theirs, ours in hops), default=0.0)
            # A wide swing needs a taller gap to stay readable.
            least = _SMALL_GAP if hops else 0
            if had_boxes and height:
                least = _GAP
            y += max(least, min(reach * 0.12 + (20 if reach > 1 else 0), _WIDEST_GAP))
            self.tops.append(y)
            y += height
            self.bottoms.append(y)
            had_boxes = bool(height)

    def corner(self, vertex: int) -> Point:
        return self._centres[vertex] - self._graph.widths[vertex] / 2, self.tops[self._graph.rows[vertex]]

    def route(self, chain: _Chain) -> list[Point]:
        rows, centres = self._graph.rows, self._centres
        first, *middle, last = chain.vertices
        aside = min(self._graph.widths[first], self._graph.widths[last]) / 3 if chain.runs_up else 0
        x = centres[first] + (chain.upper_offset or aside)
        points = [(x, self.tops[rows[first]] + self._heights[first]), (x, self.bottoms[rows[first]])]
        for vertex in middle:
            x = centres[vertex]
            points += [(x, self.tops[rows[vertex]]), (x, self.bottoms[rows[vertex]])]
        # Edges from several sides land a little apart, in their own order.
        room = max(self._graph.widths[last] / 2 - 8, 0)
        lean = aside or max(min((x - centres[last]) * 0.16, room), -room)
        offset = lean if chain.lower_offset is None else chain.lower_offset
        points.append((centres[last] + offset, self.tops[rows[last]]))
        kept = [points[0]]
        for point, following in pairwise(points[1:]):
            if point != kept[-1] and not abs(kept[-1][0] - point[0]) + abs(point[0] - following[0]) < 1e-6:
                kept.append(point)
        kept.append(points[-1])
        return kept[::-1] if chain.runs_up else kept

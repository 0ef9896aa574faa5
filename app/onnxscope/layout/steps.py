"""Moving through a scene by keyboard."""

from onnxscope.layout.scene import Scene


def neighbour(scene: Scene, item: int | None, direction: str) -> int | None:
    """Up and down follow an edge, the straightest one. Left and right go to the nearest box on that side."""
    leaves = [box.item for box in scene.boxes if not (box.is_open or box.stub_of)]
    if item is None:
        return min(leaves, key=lambda other: _centre(scene, other)[1], default=None)
    item, outline = scene.shown_as[item], scene.outline
    x, y = _centre(scene, item)
    if direction in ("up", "down"):
        held = outline.inside(item)
        if direction == "up":
            ends = [edge.source for index in held for edge in outline.incoming[index]]
        else:
            ends = [edge.target for index in held for edge in outline.outgoing[index]]
        candidates = {scene.shown_as[end] for end in ends} - set(held)
    else:
        sign = 1 if direction == "right" else -1
        candidates = {other for other in leaves if (_centre(scene, other)[0] - x) * sign > 1}
    across = 3 if direction in ("up", "down") else 0.3

    def distance(other: int) -> tuple[float, int]:
        other_x, other_y = _centre(scene, other)
        return abs(other_x - x) * across + abs(other_y - y), other

    return min(candidates, key=distance, default=None)


def _centre(scene: Scene, item: int) -> tuple[float, float]:
    left, top, right, _ = scene.rects[scene.box_of[item]].tolist()
    return (left + right) / 2, top

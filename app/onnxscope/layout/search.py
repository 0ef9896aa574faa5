"""Finding nodes, operators and tensors by a part of their name."""

from onnxscope.base.records import Record
from onnxscope.layout.outline import Item, Outline


class Hit(Record):
    """An item that matches, and the line to list it under."""

    item: int
    text: str


class Index:
    """The searchable names of an outline's items."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._texts = ["\n".join(["", item.title, *_names(item), ""]).lower() for item in outline.items]

    def find(self, query: str, most: int = 200) -> tuple[list[Hit], int]:
        """The first hits, whole names before parts of names, and how many there are in all."""
        query = query.strip().lower()
        found = [index for index, text in enumerate(self._texts) if query in text] if query else []
        whole = f"\n{query}\n"
        found.sort(key=lambda index: whole not in self._texts[index])
        return [Hit(index, self._describe(index, query)) for index in found[:most]], len(found)

    def _describe(self, index: int, query: str) -> str:
        item = self._outline.items[index]
        if not item.node:
            return f"{item.role.name.lower()}  {item.title}"
        names = _names(item)
        return f"{item.title}  {next((name for name in names if query in name.lower()), names[0])}"


def _names(item: Item) -> list[str]:
    return [item.node.label, *item.node.outputs, *(name for name, _ in item.weights)] if item.node else []

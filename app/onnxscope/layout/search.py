"""Finding nodes, operators and tensors by a part of their name."""

from onnxscope.base.records import Record
from onnxscope.layout.outline import Outline


class Hit(Record):
    item: int
    text: str


class Index:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._texts = [
            "\n".join(
                [
                    "",
                    item.title,
                    *((item.node.label, *item.node.outputs) if item.node else ()),
                    *(n for n, _ in item.weights),
                    "",
                ]
            ).lower()
            for item in outline.items
        ]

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
        names = [item.node.label, *item.node.outputs, *(name for name, _ in item.weights)]
        return f"{item.title}  {next((name for name in names if query in name.lower()), names[0])}"

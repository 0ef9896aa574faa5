"""Which ONNX Runtime release first took each IR version and opset."""

import re

from onnxscope.base.records import Record
from onnxscope.model.graph import Model


class Release(Record):
    """An ONNX Runtime release, and the newest IR version and opsets that it loads."""

    version: tuple[int, int]
    ir_version: int
    opset: int
    ml_opset: int

    def __str__(self) -> str:
        return f"{self.version[0]}.{self.version[1]}"

    def limit(self, domain: str) -> int | None:
        """Its newest opset of a domain, or None for a custom domain."""
        return {"": self.opset, "ai.onnx.ml": self.ml_opset}.get(domain)

    def takes(self, model: Model) -> bool:
        """Whether the model's IR version and opsets are within its limits."""
        opsets_fit = all(version <= (self.limit(name) or version) for name, version in model.opsets.items())
        return model.ir_version <= self.ir_version and opsets_fit


# From 1.15 on, measured by loading stamped models in each release; earlier rows follow ORT's documentation.
RELEASES = (
    Release((1, 8), 7, 14, 2),
    Release((1, 9), 8, 15, 2),
    Release((1, 11), 8, 16, 2),
    Release((1, 12), 8, 17, 3),
    Release((1, 14), 8, 18, 3),
    Release((1, 15), 9, 19, 3),
    Release((1, 17), 9, 20, 4),
    Release((1, 18), 10, 21, 5),
    Release((1, 21), 10, 22, 5),
    Release((1, 23), 11, 23, 5),
    Release((1, 24), 13, 25, 5),
    Release((1, 25), 13, 26, 5),
    Release((1, 32), 14, 28, 5),
)


def version_key(version: str) -> tuple[int, ...]:
    """The first three numbers of a version, to sort by."""
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


def oldest_release(model: Model) -> Release | None:
    """The first release that takes the model, or None if none in the table does."""
    return next((release for release in RELEASES if release.takes(model)), None)


def release_of(runtime_version: str) -> Release | None:
    """What a runtime takes, or None for one that is older or newer than the table."""
    version = version_key(runtime_version)[:2]
    if not RELEASES[0].version <= version <= RELEASES[-1].version:
        return None
    return next(release for release in reversed(RELEASES) if release.version <= version)

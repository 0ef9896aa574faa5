"""The base of the typed, immutable values that cross our boundaries."""

from typing import dataclass_transform

import msgspec
from msgspec.structs import asdict as fields_of
from msgspec.structs import replace

__all__ = ["Record", "fields_of", "replace"]


# Records hold no cycles, so the collector can skip them: a large model has a million.
@dataclass_transform(frozen_default=True)
class Record(msgspec.Struct, frozen=True, gc=False):
    """An immutable struct that msgspec can encode and validate."""

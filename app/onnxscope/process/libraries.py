"""Every library that a Linux library needs and cannot get. The system's loader names only the first."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile


def missing_libraries(library: Path, own_folders: Sequence[Path]) -> set[str]:
    """Libraries in `own_folders` are read, never loaded. The system's are loaded, to see if they can be."""
    missing: set[str] = set()
    pending, seen = [library], {library.name}
    while pending:
        for name in set(needed_by(pending.pop())) - seen:
            seen.add(name)
            if own := next((folder / name for folder in own_folders if (folder / name).exists()), None):
                pending.append(own)
                continue
            try:
                ctypes.CDLL(name)
            except OSError as error:
                missing.add(Path(str(error).partition(":")[0]).name)
    return missing


def needed_by(library: Path) -> list[str]:
    with library.open("rb") as file:
        segments = [segment for segment in ELFFile(file).iter_segments() if isinstance(segment, DynamicSegment)]
        return [tag.needed for segment in segments for tag in segment.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]

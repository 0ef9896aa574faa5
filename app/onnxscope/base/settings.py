"""What the window remembers between launches."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, home
from onnxscope.base.records import Record, replace

FORMAT_VERSION = 1
RECENT_KEPT = 12


class Settings(Record):
    recent: tuple[str, ...] = ()
    theme: str = "system"
    geometry: bytes = b""
    side_width: int = 210
    monitor_height: int = 200
    monitor_shown: bool = True


def load() -> Settings:
    try:
        return stored.load(_path(), Settings, FORMAT_VERSION)
    except UserError:
        return Settings()


def update(**changes: Any) -> None:
    """Change some settings. They are read again first, since another window may have changed others."""
    path = _path()
    # A read-only home costs the settings, not the work at hand.
    with suppress(UserError, OSError):
        try:
            current = stored.load(path, Settings, FORMAT_VERSION) if path.exists() else Settings()
        except stored.NewerFormatError:
            return
        except UserError:
            path.replace(path.with_suffix(".damaged.json"))
            current = Settings()
        stored.save(path, replace(current, **changes), FORMAT_VERSION)


def remember_recent(paths: Sequence[Path]) -> None:
    opened = [str(absolute(path)) for path in paths if os.path.exists(path)]  # noqa: PTH110 (never raises)
    # JSON cannot hold a file name that is not Unicode.
    with suppress(UnicodeEncodeError):
        update(recent=tuple(dict.fromkeys([*opened, *load().recent]))[:RECENT_KEPT])


def _path() -> Path:
    return home() / "settings.json"

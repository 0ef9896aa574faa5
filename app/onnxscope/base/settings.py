"""What the window remembers between launches."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, home, locked
from onnxscope.base.records import Record, replace

FORMAT_VERSION = 1
RECENT_KEPT = 12
_LOCK_TIMEOUT_SECONDS = 2


class Settings(Record):
    """The content of `settings.json`."""

    recent: tuple[str, ...] = ()
    theme: str = "system"
    geometry: bytes = b""
    side_width: int = 210
    monitor_height: int = 200
    monitor_shown: bool = True


def load() -> Settings:
    """The stored settings, or the defaults if they cannot be read."""
    try:
        return stored.load(_path(), Settings, FORMAT_VERSION)
    except UserError:
        return Settings()


def update(**changes: Any) -> None:
    """Store new values for some fields of `Settings`. Never raises for a file that cannot be written."""
    _change(lambda current: replace(current, **changes))


def remember_recent(paths: Sequence[Path]) -> None:
    """Put the files that exist at the top of the recent list."""
    opened = [str(absolute(path)) for path in paths if os.path.exists(path)]  # noqa: PTH110 (never raises)
    # JSON cannot hold a file name that is not Unicode.
    with suppress(UnicodeEncodeError):
        _change(lambda current: replace(current, recent=tuple(dict.fromkeys([*opened, *current.recent]))[:RECENT_KEPT]))


def _change(changed: Callable[[Settings], Settings]) -> None:
    """They are read again first, since another window may have changed others."""
    path = _path()
    # A read-only home or a lock that is never released costs the change, not the work at hand.
    with suppress(UserError), locked(path, _LOCK_TIMEOUT_SECONDS):
        try:
            current = stored.load(path, Settings, FORMAT_VERSION) if path.exists() else Settings()
        except stored.NewerFormatError:
            return
        except UserError:
            path.replace(path.with_suffix(".damaged.json"))
            current = Settings()
        stored.save(path, changed(current), FORMAT_VERSION)


def _path() -> Path:
    return home() / "settings.json"

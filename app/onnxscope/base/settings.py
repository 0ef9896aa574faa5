"""What the window remembers between launches."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, home
from onnxscope.base.records import Record, replace

FORMAT_VERSION = 1
RECENT_KEPT = 12
_PATIENCE_SECONDS = 2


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
    _change(lambda current: replace(current, **changes))


def remember_recent(paths: Sequence[Path]) -> None:
    opened = [str(absolute(path)) for path in paths if os.path.exists(path)]  # noqa: PTH110 (never raises)
    # JSON cannot hold a file name that is not Unicode.
    with suppress(UnicodeEncodeError):
        _change(lambda current: replace(current, recent=tuple(dict.fromkeys([*opened, *current.recent]))[:RECENT_KEPT]))


def _change(changed: Callable[[Settings], Settings]) -> None:
    """They are read again first, since another window may have changed others."""
    path = _path()
    # A read-only home costs the settings, not the work at hand.
    with suppress(UserError, OSError), _our_turn(path.with_suffix(".lock")):
        try:
            current = stored.load(path, Settings, FORMAT_VERSION) if path.exists() else Settings()
        except stored.NewerFormatError:
            return
        except UserError:
            path.replace(path.with_suffix(".damaged.json"))
            current = Settings()
        stored.save(path, changed(current), FORMAT_VERSION)


@contextmanager
def _our_turn(lock: Path) -> Iterator[None]:
    """Not filelock, whose import would slow each launch. A lock that outlasts our patience was left by a kill."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            lock.touch(exist_ok=False)
            break
        time.sleep(0.005)
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _path() -> Path:
    return home() / "settings.json"

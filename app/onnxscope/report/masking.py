"""Taking the home folder, the user's name and the host's name out of what is sent to others."""

import getpass
import re
import socket
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from onnxscope.runtimes.runtime import Runtime

T = TypeVar("T")

# The model's own vocabulary, which `repro.py` must repeat exactly.
_VERBATIM_FIELDS = {
    "name",
    "dtype",
    "shape",
    "recipe",
    "disabled_optimizers",
    "operators",
    "build_id",
    "signature",
    "model_sha256",
    "nodes_by_provider",
}

# A user or host of such a name is not given away by it, and masking it would garble the report.
_OUR_OWN_WORDS = {"onnx", "onnxruntime", "ort", "runtime", "model", "python", "cpu", "linux", "debian", "ubuntu"}


class Masker:
    def __init__(self, home: str, user: str, host: str) -> None:
        rules = []
        if len(parts := re.split(r"[\\/]+", home.rstrip("\\/"))) > 1:
            # Any separators, since a log may turn them around or double them. A home such as /root is also a
            # common folder's name, so it counts only at the start of a path.
            rules.append(
                (
                    r"(?<![\w-])" * (not parts[0] and len(parts) == 2)
                    + r"[\\/]+".join(map(re.escape, parts))
                    + r"(?![^\W_])",
                    "~",
                )
            )
        for name, mask in ((host, "<host>"), (host.partition(".")[0], "<host>"), (user, "<user>")):
            if name and name.lower() not in _OUR_OWN_WORDS:
                rules.append((rf"(?<![^\W_])(?<!<){re.escape(name)}(?![^\W_])", mask))
        self._rules = [(re.compile(pattern, re.IGNORECASE), mask) for pattern, mask in rules]

    @classmethod
    def for_this_machine(cls) -> "Masker":
        home = user = ""
        with suppress(RuntimeError):
            home = str(Path.home())
        with suppress(OSError, KeyError):
            user = getpass.getuser()
        return cls(home, user, socket.gethostname())

    def text(self, text: str) -> str:
        for pattern, mask in self._rules:
            text = pattern.sub(mask, text)
        return text

    def record(self, record: T) -> T:
        """A copy with all of its free text masked."""
        return self._mask(record)  # type: ignore[no-any-return]

    def _mask(self, value: Any) -> Any:
        match value:
            case Enum():
                return value
            case str():
                return self.text(value)
            case tuple():
                return tuple(map(self._mask, value))
            case dict():
                return {self._mask(key): self._mask(item) for key, item in value.items()}
            case msgspec.Struct():
                # A runtime's name may be its path.
                fields = set(value.__struct_fields__) - (set() if isinstance(value, Runtime) else _VERBATIM_FIELDS)
                return msgspec.structs.replace(value, **{name: self._mask(getattr(value, name)) for name in fields})
        return value

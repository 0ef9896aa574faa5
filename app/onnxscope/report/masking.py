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
_COMMON_ACCOUNTS = {"root", "admin", "administrator", "user", "runner", "build", "test", "dev", "app", "localhost"}
# A source file on the machine that built a library. Its folders are not this user's, whatever they are called.
_SOURCE_PATH = r"(?<![^\s\"'(\[])(?!~)[\w:./\\+-]{1,300}\.(?:cc|cpp|c|h|hpp|tcc|cu)\b"


class Masker:
    def __init__(self, home: str, user: str, host: str) -> None:
        self._home = None
        if len(parts := re.split(r"[\\/]+", home.rstrip("\\/"))) > 1:
            # Any separators, since a log may turn them around or double them.
            pattern = r"[\\/]+".join(map(re.escape, parts)) + r"(?![^\W_])"
            if not parts[0] and len(parts) == 2:  # /root is also a common folder's name, inside other paths.
                pattern = rf"(?<![\w-]){pattern}"
            self._home = re.compile(pattern, re.IGNORECASE)
        names = {user: "<user>", host.partition(".")[0]: "<host>", host: "<host>"}
        public = _OUR_OWN_WORDS | _COMMON_ACCOUNTS | {""}
        self._masks = {name.lower(): mask for name, mask in names.items() if name.lower() not in public}
        any_name = "|".join(map(re.escape, sorted(self._masks, key=len, reverse=True))) or "(?!)"
        self._names = re.compile(rf"{_SOURCE_PATH}|(?<![^\W_])(?<!<)({any_name})(?![^\W_])", re.IGNORECASE)

    @classmethod
    def for_this_machine(cls) -> "Masker":
        home = user = ""
        with suppress(RuntimeError):
            home = str(Path.home())
        with suppress(OSError, KeyError):
            user = getpass.getuser()
        return cls(home, user, socket.gethostname())

    def text(self, text: str) -> str:
        if self._home:
            text = self._home.sub("~", text)
        return self._names.sub(
            lambda found: self._masks.get(found[1].lower(), "<user>") if found[1] else found[0], text
        )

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

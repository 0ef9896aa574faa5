"""Reading ONNX Runtime's verbose log: its levels, how far a load has come, and where the nodes went."""

import re
import time
from collections import Counter
from datetime import datetime
from enum import IntEnum

_COLOURS = re.compile(r"\x1b\[[0-9;]*m|\x00|\r")
_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+"
NSLOG_PREFIX = rf"{_TIME}(?:[+-]\d{{4}})? [^\[\]]{{1,80}}\[\d+:[0-9a-f]+\] "
"""On Apple's systems each line begins with a time, the program, and its process and thread."""
_HEADER = re.compile(rf"(?:{NSLOG_PREFIX})?({_TIME}) \[([VIWEF]):[^,\]]*, ([^ \]]*)[^\]]*\] ?")
_PLACED = re.compile(r"placed on \[(\w+)\](?:\. Number of nodes: (\d+))?")
_LISTED = re.compile(r"VerifyEachNodeIsAssignedToAnEp[^\]]*\]   (\w+) \(")
_OLD_LIST = re.compile(r" Provider: \[(\w+)\]: \[(.*)")
_PASS_BEGINS = re.compile(r"Applying graph transformer (\S+)")
_PASS_ENDED = re.compile(r"GraphTransformer (\S+) modified")

PARSING, OPTIMIZING, PLANNING, INITIALIZING = "parsing", "optimizing", "planning", "initializing"
_PHASES = (
    ("Dynamic block base set", PARSING),
    ("per session threadpools", PARSING),
    ("Initializing session.", OPTIMIZING),
    ("Node placements", PLANNING),
    ("Saving initialized tensors.", INITIALIZING),
)


class Level(IntEnum):
    VERBOSE = 0
    INFO = 1
    WARNING = 2
    ERROR = 3
    PRINTED = 4
    """Not from the logger: an assertion, a traceback, a provider's own printing. Never filtered out."""


_LEVELS = {"V": Level.VERBOSE, "I": Level.INFO, "W": Level.WARNING, "E": Level.ERROR, "F": Level.ERROR}


def clean(raw: bytes) -> str:
    """On Windows the log is UTF-16 among plain text; dropping the zero bytes reads both."""
    return _COLOURS.sub("", raw.decode(errors="replace"))


def split(line: str) -> tuple[Level, str]:
    """A line's level and its message."""
    if match := _HEADER.match(line):
        return _LEVELS[match[2]], line[match.end() :].strip()
    return Level.PRINTED, line


class LoadProgress:
    """Fed the log line by line, it knows what the load is doing."""

    def __init__(self) -> None:
        self.phase: str | None = None
        self.optimizer: str | None = None
        self.nodes_by_provider: Counter[str] = Counter()
        self.operators: dict[str, Counter[str]] = {}
        """By provider. The log lists them only where nodes went to more than one."""
        self._listing = ""

    def read(self, line: str) -> float | None:
        """If the line begins a new phase, returns when that was."""
        if match := _PASS_BEGINS.search(line):
            self.optimizer = match[1]
        elif _PASS_ENDED.search(line):
            # Before 1.29 only the end of a pass is logged, so the one at work has no name.
            self.optimizer = None
        elif match := _PLACED.search(line):
            self._listing = match[1]
            self.nodes_by_provider[match[1]] += int(match[2] or 0)
        elif self._listing and (match := _LISTED.search(line)):
            self.operators.setdefault(self._listing, Counter())[match[1]] += 1
        elif match := _OLD_LIST.search(line):
            self.operators[match[1]] = Counter(re.findall(r"(\w+) \(", match[2]))
            self.nodes_by_provider[match[1]] = self.operators[match[1]].total()
        elif phase := next((phase for marker, phase in _PHASES if marker in line and phase != self.phase), None):
            self.phase, self.optimizer = phase, None
            if phase == PARSING:
                self.nodes_by_provider.clear()  # The Python binding retries a failed provider on the CPU.
            header = _HEADER.match(line)
            return min(datetime.fromisoformat(header[1][:26]).timestamp(), time.time()) if header else time.time()
        return None

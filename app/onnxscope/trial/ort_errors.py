"""ONNX Runtime's error messages, cut down to what they say and paired with a next step."""

import re

from onnxscope.base.text import shorten

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|Load model from .*? failed:\s*"
    r"|Exception during (?:initialization|loading): "
    # A source location, and the C++ signature that may follow it.
    r"|(?:[A-Za-z]:)?[\w./\\-]*\.(?:cc|cpp|h|cu):\d+ "
    r"(?:(?:[\w:<>,*&{}~ ]|\(anonymous namespace\))*::[\w~<>=]+\((?:[^()]|\([^()]*\))*\)(?:::<.*?>)?(?: const)?"
    r"(?: \[with .*?\])? |\w+(?:\(\))? )?",
)
_ALLOCATION_FAILED = re.compile(
    r"bad[_ ]alloc|Failed to allocate memory|out of memory|Unable to allocate|Cannot allocate memory",
    re.IGNORECASE,
)
_ADVICE = (
    (r"No space left on device", "Free some space in the temporary folder, or set TMPDIR to another."),
    (r"escapes model directory|[Aa]bsolute path not allowed", "Save the model again with its data beside it."),
    (r"No module named", "Install onnxruntime and numpy in that Python."),
    (r"the Python binding cannot|The Python binding cannot", "Use a libonnxruntime file as the runtime."),
    (r"executable stack", "This system refuses releases before 1.17. Use a later one."),
    (r"IR version|Opset \d+ is under development|official support for domain", "Use a later ONNX Runtime."),
    (
        r"not a registered function/op",
        "Give the library that implements this operator, in Options or with --custom-ops.",
    ),
    (
        r"Could not find an implementation",
        "This runtime has no kernel for that operator at these types. Try a later release, or other types.",
    ),
    (
        r"[Ee]xternal (data|initializer)|cannot get file size|file_size|GetFileLength",
        "Put the complete external data file beside the model.",
    ),
)


def clean_message(message: str) -> str:
    """The message without error codes, source paths and C++ signatures."""
    words = _NOISE.sub("", " ".join(message[:4000].split())).strip()
    return shorten(words or message, 420).rstrip(". ") + "."


def fingerprint(message: str) -> str:
    """Also without its numbers and names, which change from one model or machine to another."""
    words = clean_message(message).rpartition("Status Message:")[2]
    return re.sub(r"'[^']*'|\"[^\"]*\"|\([^()]*\)|[-\d,{}\[\]]+", "", words)[:80]


def node_named(message: str) -> str | None:
    names = re.findall(r"Name:'(.+?)'|in node \((.+?)\)|Node \((.+?)\)|node with name '(.+?)'", message[:4000])
    return "".join(names[-1]) if names else None


def is_allocation_failure(message: str) -> bool:
    return bool(_ALLOCATION_FAILED.search(message))


def advice(message: str) -> str | None:
    return next((step for pattern, step in _ADVICE if re.search(pattern, message)), None)

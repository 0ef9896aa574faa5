"""C++ and Rust symbols as their authors wrote them."""

import re
from contextlib import suppress

try:
    import pycxxfilt
except ModuleNotFoundError:  # It has no wheel for Windows on Arm, where a name comes without its arguments.
    pycxxfilt = None  # type: ignore[assignment]

# The demangler is native code. Deep nesting overflows its stack, and 250 characters of back-references unfold into
# 50 MB, so a name past these limits gives only its qualified name.
_LONGEST = 600
_MOST_REFERENCES = 20
_ITANIUM_REFERENCE = re.compile(r"[ST](?=[0-9A-Z]{0,8}_)")
_RUST_REFERENCE = re.compile(r"B(?=[0-9A-Za-z]{0,8}_)")
_PACK_EXPANSION = re.compile(r"Dp|sp|sZ|f[lrLR]")
_LENGTH = re.compile(r"L?(\d{1,3})")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b")
_RUST_ESCAPE = re.compile(r"\$(?:u([0-7][0-9a-f])|(SP|BP|RF|LT|GT|LP|RP|C))\$")
_RUST_SIGNS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_MICROSOFT = re.compile(r"\?(\w{1,200}(?:@\w{1,200}){0,8})@@")


def demangle(symbol: str) -> str:
    """Anything that is not a mangled name comes back as it is."""
    name = symbol[1:] if symbol.startswith(("__Z", "__R")) else symbol
    if microsoft := _MICROSOFT.match(name):
        return "::".join(reversed(microsoft[1].split("@")))
    if name.startswith(("_Z", "_R")) and name.isascii():
        name = name.partition(".llvm.")[0]
        symbol = _in_full(name) or _qualified_name(name) or symbol
    return _without_rust_escapes(symbol) if _RUST_HASH.search(symbol) else symbol


def _in_full(name: str) -> str | None:
    if pycxxfilt is None:
        return None
    references = (_RUST_REFERENCE if name.startswith("_R") else _ITANIUM_REFERENCE).findall(name)
    if len(name) > _LONGEST or len(references) > _MOST_REFERENCES or ("J" in name and _PACK_EXPANSION.search(name)):
        return None
    with suppress(ValueError):
        return pycxxfilt.demangle(name)
    return None


def _qualified_name(name: str) -> str:
    """The identifiers at the start of an Itanium name, each of which follows its length."""
    start = re.match(r"_ZZ?N?K?", name)
    parts, position = [], start.end() if start else len(name)
    while (length := _LENGTH.match(name, position)) and (end := length.end() + int(length[1])) <= len(name):
        parts.append(name[length.end() : end])
        position = end
        if start and "N" not in start[0]:
            break  # What follows a name without a scope are the types of its arguments.
    return "::".join(parts)


def _without_rust_escapes(symbol: str) -> str:
    """Rust's older scheme is Itanium's, with escapes and a hash of its own."""
    symbol = re.sub(r"(^|::)_\$", r"\1$", _RUST_HASH.sub("", symbol)).replace("..", "::")
    return _RUST_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _RUST_SIGNS[found[2]], symbol)

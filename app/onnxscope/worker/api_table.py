"""Prints where a libonnxruntime's C functions begin, as offsets into the file. It runs as a script, on Linux."""

import ctypes
import json
import sys


class _Place(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("file", "base", "symbol", "address")]


def _offsets(path: str, slots: int) -> list[int]:
    library = ctypes.CDLL(path)
    library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.c_void_p)
    base = library.OrtGetApiBase()
    minor = int(ctypes.CFUNCTYPE(ctypes.c_char_p)(base[1])().split(b".")[1])
    table = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32)(base[0])(minor)
    offsets, place = [], _Place()
    for slot in range(slots):
        # An older release has fewer slots, and what follows them points into no library, or is zero.
        if not (table[slot] and ctypes.CDLL(None).dladdr(ctypes.c_void_p(table[slot]), ctypes.byref(place))):
            break
        offsets.append(table[slot] - place.base)
    return offsets


if __name__ == "__main__":
    print("\n" + json.dumps(_offsets(sys.argv[1], int(sys.argv[2]))))

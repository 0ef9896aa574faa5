"""Checks, before Qt starts, for what would make it abort: no display, or a missing system library."""

import ctypes
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.units import listed

_WITHOUT_A_WINDOW = "`onnxscope inspect MODEL` and `onnxscope run MODEL` need no display; see `onnxscope --help`."
_PLUGINS = {"xcb": ["libqxcb.so"], "wayland": ["libqwayland.so", "libqwayland-generic.so"]}
# Debian's and Arch's packages, where the library's name does not give them. Fedora installs by that name.
_PACKAGES = {
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libgthread-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus"),
    "libEGL.so.1": ("libegl1", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libfreetype.so.6": ("libfreetype6", "freetype2"),
    "libX11-xcb.so.1": ("libx11-xcb1", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-util.so.1": ("libxcb-util1", "xcb-util"),
    "libz.so.1": ("zlib1g", "zlib"),
    "libzstd.so.1": ("libzstd1", "zstd"),
}


def check_desktop() -> None:
    if sys.platform != "linux":
        return
    platform = _platform()
    spec = find_spec("PySide6")
    qt = Path(spec.origin).parent / "Qt" if spec and spec.origin else None
    if qt and (qt / "lib").is_dir():  # A distribution's own PySide6 brings its libraries with it.
        plugins = [qt / "plugins" / "platforms" / name for name in _PLUGINS.get(platform, ())]
        _check_libraries([qt / "lib" / "libQt6Widgets.so.6", *filter(Path.exists, plugins)])
    if platform == "xcb":
        _check_x_server()


def install_command(libraries: list[str]) -> str:
    if shutil.which("apt-get"):
        return "sudo apt-get install " + " ".join(dict.fromkeys(_packages(name)[0] for name in libraries))
    if shutil.which("pacman"):
        return "sudo pacman -S " + " ".join(dict.fromkeys(_packages(name)[1] for name in libraries))
    manager = "zypper" if shutil.which("zypper") else "dnf"
    return f"sudo {manager} install " + " ".join(f"'{name}()(64bit)'" for name in libraries)


def _platform() -> str:
    if chosen := os.environ.get("QT_QPA_PLATFORM"):
        return chosen.partition(";")[0].partition(":")[0]
    if os.environ.get("WAYLAND_DISPLAY"):
        return "wayland"
    if not os.environ.get("DISPLAY"):
        raise UserError("There is no display to open a window on.", _WITHOUT_A_WINDOW)
    return "xcb"


def _check_libraries(roots: list[Path]) -> None:
    try:
        for root in roots:
            ctypes.CDLL(str(root))
    except OSError as error:
        from onnxscope.process.libraries import missing_libraries

        # The loader names only the first, and Qt blames libxcb-cursor0 whichever it was.
        missing = sorted({name for root in roots for name in missing_libraries(root)})
        if not missing:
            raise UserError(f"Qt cannot be loaded: {error}.", _WITHOUT_A_WINDOW) from error
        raise UserError(
            f"The window needs system libraries that are missing: {listed(missing, 40)}.",
            f"Install them with:\n\n    {install_command(missing)}\n",
        ) from error


def _check_x_server() -> None:
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        return
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    # A good connection stays open: an X server resets when its last client leaves, and would then refuse Qt.
    if xcb.xcb_connection_has_error(connection):
        display = os.environ.get("DISPLAY", "")
        raise UserError(f"The display does not answer (DISPLAY={display}).", _WITHOUT_A_WINDOW)


def _packages(library: str) -> tuple[str, str]:
    name, _, version = library.lower().partition(".so.")
    debian = f"{name}-{version}" if name[-1].isdigit() else name + version
    arch = "wayland" if "wayland" in name else name
    return _PACKAGES.get(library, (debian, "libxcb" if name.startswith("libxcb") else arch))

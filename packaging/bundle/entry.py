"""Where a bundle starts. It is onnxscope, and it is also the Python that onnxscope's children and uv ask for."""

import getopt
import os
import runpy
import sys
from pathlib import Path

# No flag of onnxscope's own looks like one of these.
PYTHON_FLAGS = ("-B", "-I", "-P", "-X", "-c", "-m", "-u")


def leave_the_environment_as_it_was() -> None:
    """Other Pythons, uv and the user's browser must not load our copies of libraries."""
    for name in [name for name in os.environ if name.startswith("_PYI_")]:
        del os.environ[name]  # So that a child of our own sets its search path up anew.
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = original
    elif sys.platform == "win32":
        import ctypes

        # Children inherit the folder of SetDllDirectory, but not one that is added.
        os.add_dll_directory(sys._MEIPASS)
        ctypes.windll.kernel32.SetDllDirectoryW(None)


def act_as_python(arguments: list[str]) -> None:
    """A bundle is always isolated and unbuffered, and writes no bytecode. `-X packages=DIR` puts DIR before its own."""
    flags, rest = getopt.getopt(arguments, "BIPX:cmu")
    given = dict(flags)
    if given.get("-X", "").startswith("packages="):
        sys.path.insert(0, given["-X"].removeprefix("packages="))
    sys.argv = rest
    if "-c" in given:
        exec(rest[0], {"__name__": "__main__"})
    elif "-m" in given:
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(rest[0], run_name="__main__")


def name_the_folder_of_qt_plugins() -> None:
    """Qt's wheel finds them by itself, except in a macOS bundle, which rearranges its files."""
    if sys.platform == "darwin":
        os.environ["QT_PLUGIN_PATH"] = str(Path(sys._MEIPASS, "PySide6", "Qt", "plugins"))


leave_the_environment_as_it_was()
if sys.argv[1:] and sys.argv[1] in PYTHON_FLAGS:
    act_as_python(sys.argv[1:])
else:
    name_the_folder_of_qt_plugins()
    from onnxscope.__main__ import main

    sys.exit(main())

"""A desktop entry, an icon and media types, as Linux desktops read them."""

import re
import shutil
import subprocess

from platformdirs import user_data_path

from onnxscope.base.errors import UserError, file_error
from onnxscope.base.files import resource, writing
from onnxscope.desktop import FILE_KINDS, SUMMARY, window_command

_ENTRY = "applications/onnxscope.desktop"
_TYPES = "mime/packages/onnxscope.xml"
_ICON = "icons/hicolor/scalable/apps/onnxscope.svg"
# Each tool that indexes a folder, with the package that brings it.
_INDEXERS = (
    ("update-mime-database", "mime", "shared-mime-info"),
    ("update-desktop-database", "applications", "desktop-file-utils"),
)


def add() -> list[str]:
    """Returns the places that were written."""
    if missing := " and ".join(package for tool, _, package in _INDEXERS if not shutil.which(tool)):
        raise UserError("This system cannot register a kind of file.", f"Install {missing}, and try again.")
    contents = {_ENTRY: _entry().encode(), _TYPES: _types().encode(), _ICON: resource("icons", "app.svg").read_bytes()}
    for name, content in contents.items():
        with writing(user_data_path() / name, make_folder=True) as file:
            file.write(content)
    _reindex()
    return [str(user_data_path() / name) for name in contents]


def remove() -> list[str]:
    """Returns the places that were removed."""
    present = [path for name in (_ENTRY, _TYPES, _ICON) if (path := user_data_path() / name).exists()]
    for path in present:
        try:
            path.unlink()
        except OSError as error:
            raise file_error(error, path, "remove") from error
    if present:
        _reindex()
    return list(map(str, present))


def _entry() -> str:
    command = window_command()
    keys = {
        "Type": "Application",
        "Name": "onnxscope",
        "GenericName": "ONNX model inspector",
        "Comment": SUMMARY,
        "Icon": "onnxscope",
        "TryExec": command[0],  # So that the entry goes when the program does.
        "Exec": " ".join([*map(_quoted, command), "%F"]),
        "Terminal": "false",
        "Categories": "Development;Debugger;",
        "MimeType": "".join(f"{kind.media_type};" for kind in FILE_KINDS),
        "StartupWMClass": "onnxscope",
    }
    text = "".join(f"{key}={value}\n" for key, value in keys.items())
    return "[Desktop Entry]\n" + text.replace("\\", "\\\\")


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./-]+", word):
        return word
    return '"' + re.sub(r'(["`$\\])', r"\\\1", word).replace("%", "%%") + '"'


def _types() -> str:
    types = "".join(
        f'  <mime-type type="{kind.media_type}">\n'
        f"    <comment>{kind.title}</comment>\n"
        f'    <icon name="onnxscope"/>\n'
        f'    <glob pattern="*.{kind.suffix}"/>\n'
        f"  </mime-type>\n"
        for kind in FILE_KINDS
    )
    namespace = "http://www.freedesktop.org/standards/shared-mime-info"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<mime-info xmlns="{namespace}">\n{types}</mime-info>\n'


def _reindex() -> None:
    for tool, folder, _ in _INDEXERS:
        if shutil.which(tool) and (user_data_path() / folder).is_dir():
            done = subprocess.run([tool, user_data_path() / folder], capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise UserError(f"{tool} failed.", f"It said: {done.stderr.strip()}")

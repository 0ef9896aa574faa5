"""How to read an image, a recording, a table or an archive."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from onnxscope.base.records import replace
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, named, row
from onnxscope.gui.widgets.encoding import encoding_box
from onnxscope.tensors.sources.files import FileKind, kind_by_suffix
from onnxscope.tensors.sources.source import ReadOptions

_PIXEL_RANGES = {
    None: "From the input's type",
    "unit": "0 to 1",
    "signed": "-1 to 1",
    "imagenet": "ImageNet's mean and deviation",
    "bytes": "0 to 255",
    "raw": "As stored",
}
_BACKGROUNDS = {None: "From the image", "white": "White", "black": "Black", "none": "None: drop the alpha channel"}
_SEPARATORS = {
    None: "From the text",
    "comma": "Comma",
    "semicolon": "Semicolon",
    "tab": "Tab",
    "bar": "Bar: |",
    "space": "Spaces",
    "none": "None: one value a line",
}
# For each kind of file: a field of ReadOptions, its label, and its values with their words.
_CHOICES: dict[FileKind, list[tuple[str, str, dict[Any, str]]]] = {
    FileKind.IMAGE: [
        ("image_fit", "&Fit", {"stretch": "Stretch", "crop": "Crop the centre", "pad": "Pad with black"}),
        ("image_layout", "&Layout", {None: "From the input's shape", "nchw": "NCHW", "nhwc": "NHWC"}),
        ("image_channels", "&Channel order", {"rgb": "RGB", "bgr": "BGR"}),
        ("image_normalize", "&Values", _PIXEL_RANGES),
        ("image_background", "&Background", _BACKGROUNDS),
    ],
    FileKind.AUDIO: [
        ("keep_channels", "&Channels", {False: "Mix down to mono", True: "Keep them"}),
        ("trim_audio", "&Length", {False: "Keep it", True: "Cut or pad to the input's length"}),
    ],
    FileKind.TEXT: [
        ("separator", "&Separator", _SEPARATORS),
        ("decimal", "&Decimal mark", {None: "From the text", "point": "Point: 1.5", "comma": "Comma: 1,5"}),
        ("header", "&Header row", {None: "From the text", "yes": "Yes", "no": "No"}),
        ("row_labels", "&Row labels", {None: "From the text", "yes": "In the first column", "no": "None"}),
        ("missing", "&Missing values", {None: "Refuse them", "nan": "Read as NaN", "skip": "Skip their rows"}),
    ],
    FileKind.NPZ: [],
}


def has_options(path: Path) -> bool:
    """Whether there is anything to choose. A file with an unknown extension may be text."""
    return bool(path.name) and (kind_by_suffix(path) or FileKind.TEXT) in _CHOICES


class ReadOptionsDialog(Dialog):
    def __init__(self, parent: QWidget, path: Path, options: ReadOptions, apply: Callable[[ReadOptions], None]) -> None:
        super().__init__(parent, "How to read it")
        self._options, self._apply = options, apply
        self._getters: dict[str, Callable[[], Any]] = {}
        self.boxes: dict[str, QComboBox] = {}
        kind = kind_by_suffix(path) or FileKind.TEXT
        form = QFormLayout(horizontalSpacing=16, verticalSpacing=8)
        if kind is FileKind.IMAGE:
            size = options.image_size or (0, 0)
            width, height = _number("Width", size[0]), _number("Height", size[1])
            form.addRow("Size", row(width, Label("×"), height))
            self._getters["image_size"] = lambda: _size(width.value(), height.value())
        elif kind is FileKind.AUDIO:
            rate = _number("Sample rate", options.sample_rate or 0)
            rate.setSuffix(" Hz")
            rate.setToolTip("Automatic: the rate that the model names, or else the file's own")
            form.addRow("&Resample to", rate)
            self._getters["sample_rate"] = lambda: rate.value() or None
        elif kind is FileKind.NPZ:
            key = QLineEdit(options.key or "", placeholderText="The input's own name")
            form.addRow("&Array", key)
            self._getters["key"] = lambda: key.text() or None
        else:
            encoding = self.boxes["encoding"] = encoding_box(options.encoding)
            form.addRow("&Encoding", encoding)
            self._getters["encoding"] = lambda: encoding.currentText().strip() or None
        for field, label, words in _CHOICES[kind]:
            box = self.boxes[field] = QComboBox()
            for value, text in words.items():
                box.addItem(text, value)
            box.setCurrentIndex(list(words).index(getattr(options, field)))
            form.addRow(label, box)
            self._getters[field] = box.currentData
        confirm = button("Apply", self._confirm, primary=True)
        confirm.setDefault(True)
        self.setLayout(column(form, row(STRETCH, button("Cancel", self.reject), confirm), margin=18, gap=16))
        self.setMinimumWidth(400)

    def _confirm(self) -> None:
        self._apply(replace(self._options, **{field: get() for field, get in self._getters.items()}))
        self.accept()


def _size(width: int, height: int) -> tuple[int, int] | None:
    return (width or height, height or width) if width or height else None


def _number(name: str, value: int) -> QSpinBox:
    box = named(QSpinBox(maximum=768_000), name)
    box.setSpecialValueText("automatic")
    box.setValue(value)
    return box

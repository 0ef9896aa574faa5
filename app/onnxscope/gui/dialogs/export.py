"""A preview of a report, and saving it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QCheckBox, QListWidget, QWidget

from onnxscope.base.errors import UserError
from onnxscope.base.text import printable
from onnxscope.base.units import format_size
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, named, restyle, row
from onnxscope.gui.widgets.code import CodeView
from onnxscope.report.record import Report, with_hash

if TYPE_CHECKING:
    from onnxscope.report.archive import Part
    from onnxscope.tensors.data import Data

_PREVIEW_LETTERS = 150_000
_MASKING = "Your home folder, user name and host name are masked. Nothing is sent anywhere."


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, report: Report, supplied: "Mapping[str, Data]") -> None:
        super().__init__(parent, "Export report")
        self._report, self._supplied = report, supplied
        self._parts: list[Part] = []
        self._request = 0
        self.files = named(QListWidget(), "Files in the report")
        self.files.setFixedWidth(200)
        self._purpose = Label("", "muted", wrap=True)
        self.preview = CodeView("Preview", wrap=True)
        size = format_size(report.model.file_size + report.model.external_bytes)
        self.with_model = QCheckBox(f"Include the &model ({size})")
        self.with_inputs = QCheckBox("Include my &input tensors")
        self.with_inputs.setVisible(bool(supplied))
        self.with_minimal = QCheckBox("Include the minima&l model")
        self.with_minimal.setVisible(bool(report.diagnosis and report.diagnosis.minimal_model))
        self.with_minimal.toggled.connect(self._gather)
        self.status = Label("", "muted", wrap=True)
        self.copy = button("Copy report.md", self._copy, tip="To paste into ONNX Runtime's bug form")
        self.save = button("Save zip…", self._ask_where, primary=True)
        self.save.setDefault(True)
        layout = column(margin=18, gap=10)
        layout.addLayout(row(self.files, column(self._purpose, self.preview), gap=12), 1)
        ticks = row(self.with_model, self.with_inputs, self.with_minimal, STRETCH, gap=20)
        layout.addLayout(column(ticks, self.status, row(self.copy, STRETCH, button("Close", self.reject), self.save)))
        self.setLayout(layout)
        self.resize(900, 600)
        self.files.currentRowChanged.connect(self._show_part)
        self.with_model.toggled.connect(self._gather)
        self.with_inputs.toggled.connect(self._gather)
        self._gather()

    def _gather(self) -> None:
        self._request += 1
        request, report, with_minimal = self._request, self._report, self.with_minimal.isChecked()
        with_model, inputs = (
            self.with_model.isChecked(),
            self._supplied if self.with_inputs.isChecked() else None,
        )

        def work() -> "tuple[Report, list[Part]]":
            from onnxscope.report import archive

            hashed = with_hash(report)
            return hashed, archive.parts(hashed, with_model=with_model, with_minimal=with_minimal, inputs=inputs)

        self._say("Putting the report together…", ready=False)
        self.work(work, lambda result: self._list(*result) if request == self._request else None, self._refuse)

    def _list(self, report: Report, parts: "list[Part]") -> None:
        self._report, self._parts, position = report, parts, self.files.currentRow()
        self.files.clear()
        self.files.addItems([f"{printable(part.name)}\n{format_size(part.size)}" for part in parts])
        self.files.setCurrentRow(position if 0 <= position < len(parts) else 0)
        self._say(_MASKING)
        self.save.setFocus()

    def _show_part(self, position: int) -> None:
        if position >= 0:
            part = self._parts[position]
            text = part.content if isinstance(part.content, str) else "This file goes in as it is, unmasked."
            cut = "\n\n(The preview ends here. The file goes in whole.)" if len(text) > _PREVIEW_LETTERS else ""
            self._purpose.setText(part.purpose)
            self.preview.setPlainText(text[:_PREVIEW_LETTERS] + cut)

    def _copy(self) -> None:
        QApplication.clipboard().setText(str(self._parts[0].content))
        self._say("Copied. Paste it into a new issue of ONNX Runtime, and attach the zip.", "good")

    def _ask_where(self) -> None:
        from onnxscope.report import archive

        name = archive.suggested_name(self._report)
        prompts.ask_where_to_save(self, "Save the report", name, "Zip archive (*.zip)", self._write)

    def _write(self, path: Path) -> None:
        from onnxscope.report import archive

        parts = self._parts
        self._say(f"Writing {path.name}…", ready=False)
        self.work(
            lambda: archive.write(path, self._report, parts),
            lambda _: self._say(f"Saved {path}", "good"),
            lambda error: self._say(str(error), "bad"),
        )

    def _refuse(self, error: UserError) -> None:
        self._say(str(error), "bad", ready=False)

    def _say(self, text: str, tone: str = "muted", *, ready: bool = True) -> None:
        self.status.setText(text)
        restyle(self.status, "role", tone)
        self.save.setEnabled(ready)
        self.copy.setEnabled(ready)

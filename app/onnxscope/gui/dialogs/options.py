"""How a model is loaded, and what it may cost."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.base.units import MB, format_size, parse_size
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row
from onnxscope.process.memory import spare_memory
from onnxscope.trial.setup import Limits, OptLevel, Setup, optimizer_names


class OptionsDialog(Dialog):
    def __init__(self, parent: QWidget, setup: Setup, limits: Limits, apply: Callable[[Setup, Limits], object]) -> None:
        super().__init__(parent, "Options")
        self._setup, self._apply = setup, apply
        self.opt_level = QComboBox()
        self.opt_level.addItems(list(OptLevel))
        self.disabled = QLineEdit(placeholderText="Names, such as ConstantFolding")
        self.disabled.setToolTip("The log names each optimizer. ONNX Runtime ignores a name that it does not know.")
        self.threads = QSpinBox(maximum=1024)
        self.threads.setSpecialValueText("automatic")
        self.source = QComboBox()
        self.source.addItems(["its path", "bytes in memory"])
        self.arena = QCheckBox("Keep freed memory for reuse")
        self.profile = QCheckBox("Time each node in the first run")
        self.timeout = QDoubleSpinBox(decimals=1, minimum=0.1, maximum=86_400, suffix=" s")
        self.memory = QLineEdit(placeholderText=f"automatic: {format_size(spare_memory())} now, to stay out of swap")
        self.problem = Label("", "bad", wrap=True)
        self.form = QFormLayout(horizontalSpacing=16, verticalSpacing=8)
        for label, field in (
            ("&Optimization level", self.opt_level),
            ("&Disabled optimizers", self.disabled),
            ("&Threads", self.threads),
            ("&Load the model from", self.source),
            ("Memory &arena", self.arena),
            ("&Profiling", self.profile),
            ("Time&out", self.timeout),
            ("&Memory limit", self.memory),
        ):
            self.form.addRow(label, field)
        self.confirm = button("Apply and load", self._confirm, primary=True)
        self.confirm.setDefault(True)
        defaults = button("Restore defaults", lambda: self._fill(Setup(), Limits()))
        buttons = row(defaults, STRETCH, button("Cancel", self.reject), self.confirm)
        self.setLayout(column(self.form, self.problem, buttons, margin=18))
        self.setMinimumWidth(540)
        self._fill(setup, limits)

    def _fill(self, setup: Setup, limits: Limits) -> None:
        self.opt_level.setCurrentText(setup.opt_level)
        self.disabled.setText(", ".join(setup.disabled_optimizers))
        self.threads.setValue(setup.threads)
        self.source.setCurrentIndex(setup.from_bytes)
        self.arena.setChecked(setup.arena)
        self.profile.setChecked(setup.profile)
        self.timeout.setValue(limits.timeout)
        self.memory.setText(f"{limits.memory / MB:.10g}M" if limits.memory else "")

    def _confirm(self) -> None:
        try:
            memory = parse_size(self.memory.text()) if self.memory.text().strip() else None
        except UserError as error:
            self.problem.setText(str(error))
            self.memory.setFocus()
            return
        setup = replace(
            self._setup,
            opt_level=OptLevel(self.opt_level.currentText()),
            disabled_optimizers=optimizer_names(self.disabled.text()),
            threads=self.threads.value(),
            from_bytes=bool(self.source.currentIndex()),
            arena=self.arena.isChecked(),
            profile=self.profile.isChecked(),
        )
        self._apply(setup, Limits(self.timeout.value(), memory))
        self.accept()

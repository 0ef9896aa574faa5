"""How a model is loaded, and what it may cost."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute
from onnxscope.base.records import replace
from onnxscope.base.units import MB, format_size, parse_size
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.setup_pickers import ProviderPicker, RuntimePicker
from onnxscope.gui.state.runtime_list import RuntimeList
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, named, row
from onnxscope.process.emulator import SUGGESTED, known_cpu
from onnxscope.process.memory import spare_memory
from onnxscope.trial.setup import Limits, OptLevel, Setup, optimizer_names

_OWN_CPU = "none"
_LIBRARIES = "Libraries (*.so *.so.* *.dll *.dylib);;All files (*)"


class OptionsDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        setup: Setup,
        limits: Limits,
        apply: Callable[[Setup, Limits], object],
        runtime_list: RuntimeList | None = None,
    ) -> None:
        """With a `runtime_list` it edits a whole setup, runtime and providers included, and leaves out the limits."""
        super().__init__(parent, "Setup" if runtime_list else "Options")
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
        self.memory_pattern = QCheckBox("Plan memory from the first run")
        self.custom_ops = named(QLineEdit(placeholderText="none"), "Custom-operator library")
        self.profile = QCheckBox("Time each node in the first run")
        self.cpu = QComboBox(editable=True)
        self.cpu.addItems([_OWN_CPU, *SUGGESTED])
        self.cpu.setToolTip("Runs under qemu-user, 100 to 300 times slower, so timings are hidden")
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
            ("Memory patter&n", self.memory_pattern),
            ("&Profiling", self.profile),
            ("Emulated &CPU", self.cpu),
            ("Time&out", self.timeout),
            ("&Memory limit", self.memory),
        ):
            self.form.addRow(label, field)
        browse = button(
            "Choose…", lambda: prompts.ask_for_file(self, "Custom operators", _LIBRARIES, self._add_library)
        )
        self.form.insertRow(6, "Custom operators", row(self.custom_ops, browse))
        if runtime_list:
            self._add_pickers(runtime_list)
        self.confirm = button("Apply" if runtime_list else "Apply and load", self._confirm, primary=True)
        self.confirm.setDefault(True)
        defaults = button("Restore defaults", lambda: self._fill(Setup(), Limits()))
        buttons = row(defaults, STRETCH, button("Cancel", self.reject), self.confirm)
        self.setLayout(column(self.form, self.problem, buttons, margin=18))
        self.setMinimumWidth(540)
        self._fill(setup, limits)

    def _add_pickers(self, runtime_list: RuntimeList) -> None:
        self.runtime, self.provider = RuntimePicker(runtime_list), ProviderPicker(runtime_list)
        self.runtime.chosen.connect(lambda runtime: self._choose(runtime=runtime))
        self.provider.chosen.connect(lambda providers: self._choose(providers=providers))
        for line, (label, picker) in enumerate((("&Runtime", self.runtime), ("Pro&vider", self.provider))):
            picker.setMaximumWidth(1000)
            self.form.insertRow(line, label, picker)
        for field in (self.profile, self.timeout, self.memory):
            self.form.setRowVisible(field, False)
        self._choose()

    def _choose(self, **changes: object) -> None:
        self._setup = replace(self._setup, **changes)
        self.runtime.show_runtime(self._setup.runtime_in_use)
        self.provider.show_setup(self._setup.runtime_in_use, self._setup.providers)

    def _add_library(self, path: Path) -> None:
        self.custom_ops.setText(os.pathsep.join(filter(None, [self.custom_ops.text(), str(path)])))

    def _fill(self, setup: Setup, limits: Limits) -> None:
        self.opt_level.setCurrentText(setup.opt_level)
        self.disabled.setText(", ".join(setup.disabled_optimizers))
        self.threads.setValue(setup.threads)
        self.source.setCurrentIndex(setup.from_bytes)
        self.arena.setChecked(setup.arena)
        self.memory_pattern.setChecked(setup.memory_pattern)
        self.custom_ops.setText(os.pathsep.join(setup.custom_op_libraries))
        self.profile.setChecked(setup.profile)
        self.cpu.setCurrentText(setup.cpu or _OWN_CPU)
        self.timeout.setValue(limits.timeout)
        self.memory.setText(f"{limits.memory / MB:.10g}M" if limits.memory else "")

    def _confirm(self) -> None:
        field: QWidget = self.memory
        try:
            memory = parse_size(self.memory.text()) if self.memory.text().strip() else None
            field, written = self.cpu, self.cpu.currentText().strip()
            cpu = known_cpu(written) if written not in ("", _OWN_CPU) else None
        except UserError as error:
            self.problem.setText(str(error))
            field.setFocus()
            return
        setup = replace(
            self._setup,
            opt_level=OptLevel(self.opt_level.currentText()),
            disabled_optimizers=optimizer_names(self.disabled.text()),
            threads=self.threads.value(),
            from_bytes=bool(self.source.currentIndex()),
            arena=self.arena.isChecked(),
            memory_pattern=self.memory_pattern.isChecked(),
            custom_op_libraries=tuple(
                str(absolute(p.strip())) for p in self.custom_ops.text().split(os.pathsep) if p.strip()
            ),
            profile=self.profile.isChecked(),
            cpu=cpu,
        )
        self._apply(setup, Limits(self.timeout.value(), memory))
        self.accept()

"""The control experiment: the program's model, with the program's ONNX Runtime, in our own worker."""

from collections.abc import Sequence
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record
from onnxscope.base.stop import StopToken
from onnxscope.causes.cause import Stage, Status
from onnxscope.model.inspection import Inspection, inspect
from onnxscope.runtimes.runtime import Runtime, RuntimeKind
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request
from onnxscope.trial.run import Trial, run_trial
from onnxscope.trial.setup import Limits, Setup
from onnxscope.watch.result import Library, LibraryKind

_MOST_MODELS = 4


class Control(Record):
    """A trial of one of the program's models. `problem` says why a file could not even be read as one."""

    path: str
    inspection: Inspection | None = None
    trial: Trial | None = None
    problem: str = ""

    @property
    def fails(self) -> bool:
        """Whether it failed in a way that our generated inputs do not account for."""
        if not self.trial:
            return False
        outcome = self.trial.outcome
        if outcome.stage is Stage.LOAD:
            return not outcome.worked and outcome.status is not Status.CANCELLED
        return outcome.stage is Stage.RUN and outcome.status is Status.CRASH


def runtime_of(library: Library, executable: str) -> Runtime | None:
    """The same code as a runtime for our worker. None if it is linked into something else."""
    if library.kind is LibraryKind.SHARED:
        return Runtime(library.path, RuntimeKind.LIBRARY, library.path, library.version)
    if library.kind is LibraryKind.LINKED_IN:
        return None
    # A virtual environment's Python is a link, which the system has resolved.
    environments = (folder for folder in Path(library.path).parents if (folder / "pyvenv.cfg").is_file())
    pythons = (folder / name for folder in environments for name in ("bin/python", "Scripts/python.exe"))
    python = next((str(path) for path in pythons if path.exists()), executable)
    if not Path(python).name.lower().startswith(("python", "pypy")):
        return None
    return Runtime(python, RuntimeKind.PYTHON, python, library.version)


def run_control(models: Sequence[str], runtime: Runtime, limits: Limits, stop: StopToken) -> Control:
    """Try the models, the last opened first. The result is the first that fails, or else the last opened."""
    controls = []
    for path in list(reversed(models))[:_MOST_MODELS]:
        controls.append(_try(path, runtime, limits, stop))
        if controls[-1].fails:
            return controls[-1]
    return controls[0]


def _try(path: str, runtime: Runtime, limits: Limits, stop: StopToken) -> Control:
    try:
        inspection = inspect(Path(path), runtime.version)
        setup = Setup(runtime=runtime)
        trial = run_trial(inspection.model, setup, limits, lambda model: Plan(Planner(model), Request()), stop=stop)
    except UserError as error:
        return Control(path, problem=error.problem)
    return Control(path, inspection, trial)

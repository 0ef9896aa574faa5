"""Changing one thing in the setup at a time."""

from collections.abc import Iterator
from contextlib import suppress

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.diagnose import repairs
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.draft import Drafts
from onnxscope.diagnose.optimizers import curing_optimizers
from onnxscope.diagnose.releases import nearest_working
from onnxscope.diagnose.result import Effect, Workaround
from onnxscope.model.releases import version_key
from onnxscope.trial.setup import OptLevel, Setup


def lower_the_level(case: Case) -> bool:
    """Returns whether an optimizer may be involved."""
    lab, levels, effects = case.lab, list(OptLevel), []
    for level in reversed(levels[: levels.index(lab.setup.opt_level)]):
        change, setup = f"optimization level {level}", replace(lab.setup, opt_level=level)
        is_the_highest = Effect.CURED not in effects
        effects.append(lab.attempt(change, case.model, case.inputs, setup, timed=is_the_highest))
        if effects[-1] is Effect.CURED and is_the_highest:
            case.offer(Workaround(f"Use {change}.", setup=setup), change)  # The summary names the optimizer instead.
    return any(effect is not Effect.SAME for effect in effects)


def vary_the_rest(case: Case, drafts: Drafts) -> None:
    lab = case.lab
    for change, setup in _variations(case):
        if setup != lab.setup and lab.attempt(change, case.model, case.inputs, setup, timed=True) is Effect.CURED:
            case.offer(_workaround(change, setup, lab.setup), change)
    if case.model.skeleton and drafts.original().graph.value_info:
        with suppress(UserError):
            stripped = drafts.loadable(repairs.without_saved_shapes(drafts.original()))
            lab.attempt("its saved shapes stripped", stripped, case.inputs)


def _variations(case: Case) -> Iterator[tuple[str, Setup]]:
    setup = case.lab.setup
    for runtime in case.brief.runtimes:
        yield f"ONNX Runtime {runtime.title}", replace(setup, runtime=runtime)
    yield "using the CPU provider", replace(setup, providers=())
    yield "running on this machine's own CPU", replace(setup, cpu=None)
    yield "using one thread", replace(setup, threads=1)
    yield "turning the arena and memory pattern off", replace(setup, arena=False, memory_pattern=False)
    yield f"loading from {'a path' if setup.from_bytes else 'bytes'}", replace(setup, from_bytes=not setup.from_bytes)
    yield "turning profiling off", replace(setup, profile=False)
    yield "enabling every optimizer", replace(setup, disabled_optimizers=())


def _workaround(change: str, setup: Setup, before: Setup) -> Workaround:
    if setup.runtime_in_use == before.runtime_in_use:
        return Workaround(f"Avoid it by {change}.", change, setup)
    return Workaround(f"Use {change}.", f"moving to {setup.runtime_in_use.title.removesuffix(' (bundled)')}", setup)


def name_the_optimizers(case: Case) -> None:
    for name in curing_optimizers(case.lab, case.model, case.inputs):
        case.update(optimizers=(*case.found.optimizers, name))
        case.offer(Workaround(f"Disable the optimizer {name}.", setup=case.lab.setup.without(name)), f"without {name}")


def find_the_releases(case: Case) -> None:
    for runtime in nearest_working(case.lab, case.model, case.inputs, case.version):
        side = "ends in" if version_key(runtime.version or "") > version_key(case.version) else "begins after"
        change, setup = f"ONNX Runtime {runtime.title}", replace(case.lab.setup, runtime=runtime)
        words = f"Use {change}: the fault {side} that release."
        case.offer(replace(_workaround(change, setup, case.lab.setup), description=words), change)

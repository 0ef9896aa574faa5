"""The Repair step: a model that works in place of the user's, either rewritten or optimized beforehand."""

from collections.abc import Callable, Collection
from pathlib import Path

from onnxscope.base.files import copy_file
from onnxscope.base.records import replace
from onnxscope.diagnose.experiments import Attempt, Experiments
from onnxscope.diagnose.findings import Caveat, Findings
from onnxscope.diagnose.result import Diagnosis, Effect, Workaround
from onnxscope.model.external import external_weights
from onnxscope.model.graph import Model
from onnxscope.model.read import read_model
from onnxscope.model.releases import release_of
from onnxscope.model.rewrite.repairs import Candidate, FusionBarrier, repair_candidates
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.setup import OptLevel


def find_repair(
    experiments: Experiments, suspects: Collection[str], out: Path, diagnose_next: Callable[[Model], Diagnosis] | None
) -> Findings:
    """Try each repair until one works. `diagnose_next` is for a fault that shows once a repair has removed this one."""
    writer, path, half_repaired = experiments.writer, out / "repaired.onnx", None
    release = release_of(experiments.baseline.outcome.runtime.version or "")
    for candidate in repair_candidates(writer, suspects, release, experiments.stop):
        attempt = experiments.try_cure(candidate.description, model=writer.loadable(candidate.proto))
        if attempt.cures:
            writer.save(candidate.proto, path)
            yield from _offer(experiments, candidate.description, path, attempt)
            return
        is_different = attempt.effect is Effect.OTHER
        if not half_repaired and is_different and _is_another_fault(experiments, candidate, attempt.outcome):
            half_repaired = candidate
    if half_repaired and diagnose_next:
        found = diagnose_next(read_model(writer.save(half_repaired.proto, writer.folder / "next" / "model.onnx")))
        yield Caveat(f"After {half_repaired.description}, it still fails. {found.summary}")
        if found.cause or found.status == Status.ERROR:
            yield Diagnosis(private_phrases={found.summary: "How is left out, since it may quote an input."})
        experiments.stop.check()
        if found.repaired_model:
            change = f"{half_repaired.description}, and then {found.repair}"
            if (attempt := experiments.try_cure(change, model=read_model(found.repaired_model))).cures:
                copy_file(Path(found.repaired_model), path)
                yield from _offer(experiments, change, path, attempt)
                return
    yield Caveat("None of the rewrites that were tried repairs the model.")


def _is_another_fault(experiments: Experiments, candidate: Candidate, outcome: Outcome) -> bool:
    """It came further, or a refusal gave way to a crash. Any other error is more likely the rewrite's own doing."""
    if experiments.baseline.symptom.stage is Stage.LOAD and outcome.stage is Stage.RUN and not outcome.worked:
        return True
    return outcome.status is Status.CRASH and not isinstance(candidate.repair, FusionBarrier)


def _offer(experiments: Experiments, change: str, path: Path, attempt: Attempt) -> Findings:
    yield Diagnosis(repaired_model=str(path), repair=change)
    description = f"Use the model that was repaired by {change}."
    yield Workaround(description, "using the repaired model", experiments.baseline.setup, str(path), attempt.latency)
    if not experiments.baseline.reference:
        yield Caveat("The repaired model runs, but there was no working reference to check its results against.")


def pre_optimize(experiments: Experiments, optimizer: str, out: Path) -> Findings:
    """Save the model as the other optimizers leave it, for a binding that cannot disable `optimizer`."""
    setup, path = experiments.baseline.setup, out / "optimized.onnx"
    # The last level lays weights out for this CPU, which a saved model must not depend on.
    level = OptLevel.EXTENDED if setup.opt_level is OptLevel.ALL else setup.opt_level
    optimizing = replace(setup.without(optimizer), opt_level=level, providers=())
    with experiments.session(experiments.baseline.model, optimizing, keep_optimized=True) as session:
        optimized = session.optimized_model() if experiments.run_in(session).outcome.ok else None
        if not optimized or external_weights(optimized):
            return
        for loading, how in ((setup, ""), (replace(setup, opt_level=OptLevel.NONE), ", with optimization off")):
            change = f"optimizing it beforehand without {optimizer}{how}"
            if (attempt := experiments.try_cure(change, model=optimized, setup=loading)).cures:
                copy_file(optimized.path, path)
                yield Diagnosis(optimized_model=str(path))
                description = f"Use the model that was optimized without {optimizer}{how}."
                yield Workaround(description, setup=loading, model=str(path), latency_ms=attempt.latency)
                return

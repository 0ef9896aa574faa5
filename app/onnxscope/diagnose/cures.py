"""A model that works in place of the user's: a repaired one, or one that is optimized already."""

from collections.abc import Callable, Iterator
from pathlib import Path

from onnxscope.base.files import copy_file
from onnxscope.base.records import replace
from onnxscope.diagnose import repairs
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.draft import Drafts
from onnxscope.diagnose.lab import Symptom
from onnxscope.diagnose.result import NEXT_FAULT, Diagnosis, Effect, Workaround
from onnxscope.diagnose.unnest import before_inlining, inlined
from onnxscope.model.external import external_weights
from onnxscope.model.protos import pb
from onnxscope.model.read import read_model
from onnxscope.model.releases import release_of
from onnxscope.model.shapes import known_types
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.setup import OptLevel


def repair(case: Case, drafts: Drafts, diagnose: Callable[[Case], Diagnosis]) -> bool:
    """`diagnose` is for a second fault, which shows once a rewrite has removed the first."""
    lab, further = case.lab, None
    for change, proto in _candidates(case, drafts):
        effect = lab.attempt(change, drafts.loadable(proto), case.inputs, timed=True)
        if effect is Effect.CURED:
            _offer_repaired(case, change, drafts.save(proto, case.brief.out / "repaired.onnx"))
            return True
        if not further and effect is Effect.OTHER and lab.last and _is_another_fault(lab.symptom, lab.last, change):
            further = change, proto
    if further and case.brief.further_faults and _repair_the_next(case, drafts, *further, diagnose):
        return True
    case.doubt("None of the rewrites that were tried repairs the model.")
    return False


def _candidates(case: Case, drafts: Drafts) -> Iterator[repairs.Candidate]:
    lab, guilty = case.lab, [label for label in case.found.nodes if label not in case.found.inside]
    types = known_types(case.model, lab.stop)
    yield from repairs.around_nodes(drafts.original(), guilty, types)
    if case.model.functions and (flat := inlined(lab, drafts, drafts.original())):
        yield "inlining its functions", flat
        model = drafts.as_model(flat)
        copies = [
            node.label for graph in model.graph.walk() for node in graph.nodes if before_inlining(node.label) in guilty
        ]
        for change, proto in repairs.around_nodes(flat, copies, known_types(model, lab.stop)):
            yield f"inlining its functions and {change}", proto
    yield from repairs.whole_model(drafts, release_of(case.version), lab.stop)


def _is_another_fault(first: Symptom, then: Outcome, change: str) -> bool:
    """It came further, or a refusal gave way to a crash. Any other error is more likely the rewrite's own doing."""
    came_further = first.stage is Stage.LOAD and then.stage is Stage.RUN and not then.worked
    return came_further or (then.status is Status.CRASH and not change.startswith("keeping"))


def _repair_the_next(
    case: Case, drafts: Drafts, change: str, proto: "pb.ModelProto", diagnose: Callable[[Case], Diagnosis]
) -> bool:
    lab, folder = case.lab, drafts.folder / "next"
    model = read_model(drafts.save(proto, folder / "model.onnx"))
    brief = replace(
        case.brief, out=folder, runtimes=(), find_release=False, further_faults=case.brief.further_faults - 1
    )

    def note(so_far: Diagnosis) -> None:
        last = so_far.evidence[-1]
        lab.note(last.change, last.effect, last.message)

    lab.step = NEXT_FAULT
    found = diagnose(Case(Plan(Planner(model), case.plan.request), brief, lab.stop, note))
    lab.step = "Repair"
    case.doubt(f"After {change}, it still fails. {found.summary}")
    if not found.repaired_model:
        return False
    change = f"{change}, and then {found.repair}"
    if lab.attempt(change, read_model(found.repaired_model), case.inputs, timed=True) is not Effect.CURED:
        return False
    copy_file(Path(found.repaired_model), case.brief.out / "repaired.onnx")
    _offer_repaired(case, change, str(case.brief.out / "repaired.onnx"))
    return True


def _offer_repaired(case: Case, change: str, path: str) -> None:
    case.update(repaired_model=path, repair=change)
    words = f"Use the model that was repaired by {change}."
    case.offer(Workaround(words, "using the repaired model", case.lab.setup, path), change)
    if not case.lab.reference:
        case.doubt("The repaired model runs, but there was no working reference to check its results against.")


def pre_optimize(case: Case, optimizer: str) -> None:
    """For a binding that cannot disable one optimizer: the others do their work here, once."""
    lab, change = case.lab, f"optimizing it beforehand without {optimizer}"
    # The last level lays weights out for this CPU, which a saved model must not depend on.
    level = OptLevel.EXTENDED if lab.setup.opt_level is OptLevel.ALL else lab.setup.opt_level
    with lab.session(
        case.model, replace(lab.setup.without(optimizer), opt_level=level, providers=()), keep_optimized=True
    ) as session:
        optimized = session.optimized_model() if session.load().ok else None
        if not optimized or external_weights(optimized):
            return
        path = case.brief.out / "optimized.onnx"
        for setup, how in ((lab.setup, ""), (replace(lab.setup, opt_level=OptLevel.NONE), ", with optimization off")):
            if lab.attempt(change + how, optimized, case.inputs, setup, timed=True) is Effect.CURED:
                copy_file(optimized.path, path)
                case.update(optimized_model=str(path))
                words = f"Use the model that was optimized without {optimizer}{how}."
                case.offer(Workaround(words, setup=setup, model=str(path)), change + how)
                return

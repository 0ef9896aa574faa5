"""A model that works in place of the user's: a repaired one, or one that is optimized already."""

import shutil
from itertools import chain
from pathlib import Path

from onnxscope.base.files import reading, writing
from onnxscope.base.records import replace
from onnxscope.diagnose import repairs
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.draft import Drafts
from onnxscope.diagnose.result import Effect, Workaround
from onnxscope.model.external import external_weights
from onnxscope.model.releases import release_of
from onnxscope.model.shapes import declared_types, inferred_types
from onnxscope.trial.setup import OptLevel


def repair(case: Case, drafts: Drafts) -> bool:
    lab = case.lab
    types = declared_types(case.model) | inferred_types(case.model, lab.stop)
    guilty = [label for label in case.found.nodes if label not in case.found.inside]
    candidates = chain(
        repairs.around_nodes(drafts.original(), guilty, types),
        repairs.whole_model(drafts, release_of(case.version), lab.stop),
    )
    for change, proto in candidates:
        if lab.attempt(change, drafts.loadable(proto), case.inputs, timed=True) is Effect.CURED:
            path = drafts.save(proto, case.brief.out / "repaired.onnx")
            case.update(repaired_model=path)
            words = f"Use the model that was repaired by {change}."
            case.offer(Workaround(words, "using the repaired model", lab.setup, path), change)
            if not lab.reference:
                case.doubt("The repaired model runs, but there was no working reference to check its results against.")
            return True
    case.doubt("None of the rewrites that were tried repairs the model.")
    return False


def pre_optimize(case: Case, optimizer: str) -> None:
    """For a binding that cannot disable one optimizer: the others do their work here, once."""
    lab, change = case.lab, f"optimizing it beforehand without {optimizer}"
    # The last level lays weights out for this CPU, which a saved model must not depend on.
    level = OptLevel.EXTENDED if lab.setup.opt_level is OptLevel.ALL else lab.setup.opt_level
    with lab.session(case.model, replace(lab.setup.without(optimizer), opt_level=level, providers=())) as session:
        optimized = session.optimized_model() if session.load(keep_optimized=True).ok else None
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


def copy_file(source: Path, destination: Path) -> None:
    with reading(source) as reader, writing(destination, make_folder=True) as writer:
        shutil.copyfileobj(reader, writer)

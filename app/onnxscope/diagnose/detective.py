"""The search, from reproducing a fault to repairing it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from onnxscope.base import scratch
from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.files import writing
from onnxscope.base.records import Record, replace
from onnxscope.base.text import quoted
from onnxscope.diagnose import repairs, wording
from onnxscope.diagnose.anonymize import anonymize
from onnxscope.diagnose.draft import Drafts
from onnxscope.diagnose.lab import Lab, Symptom, Values, real_difference
from onnxscope.diagnose.optimizers import curing_optimizers
from onnxscope.diagnose.releases import nearest_working
from onnxscope.diagnose.result import WRONG_RESULT, Diagnosis, Effect, Workaround
from onnxscope.diagnose.shrink import Specimen, shrink, with_a_harmless_graph
from onnxscope.diagnose.triggers import find_trigger
from onnxscope.model.graph import Format
from onnxscope.model.releases import release_of, version_key
from onnxscope.model.shapes import declared_types, inferred_types
from onnxscope.runtimes import registry
from onnxscope.runtimes.runtime import Runtime
from onnxscope.tensors import npy
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Inputs, Request
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.running import run_plan
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Limits, OptLevel, Setup

_REPEATS, _REPEATS_IF_UNSTEADY = 3, 8
_SHORTEST_TIMEOUT = 3
FILES_MADE = ("minimal.onnx", "minimal.npz", "anonymized.onnx", "anonymized.npz", "repaired.onnx")


class Brief(Record):
    setup: Setup
    limits: Limits
    out: Path
    """The folder for the models that it makes."""
    runtimes: Sequence[Runtime] = ()
    budget: float = 600
    find_release: bool = False


def other_runtimes(setup: Setup) -> list[Runtime]:
    """Those that are installed, the bundled one first."""
    return [runtime for runtime in registry.known() if runtime.path != setup.runtime_in_use.path]


class Detective:
    def __init__(
        self, plan: Plan, brief: Brief, stop: threading.Event, progress: Callable[[Diagnosis], object]
    ) -> None:
        self._plan, self._model, self._brief = plan, plan.planner.model, brief
        self._lab = Lab(brief.setup, brief.limits, brief.budget, stop, lambda: progress(self._current()))
        self._found = Diagnosis()
        self._specimen: Specimen | None = None
        self._inputs: Values | None = None
        self.first: tuple[Session, Outcome, Inputs | None] | None = None

    def diagnose(self) -> Diagnosis:
        """A spent budget, Stop or a full disk ends it early, with the best answer so far."""
        drafts = Drafts(self._model)
        try:
            try:
                if self._reproduce():
                    self._investigate(drafts)
                    self._find_release()
            except CancelledError:
                self._doubt("The search was cut short, by Stop or by its time budget.")
            if self._specimen and not self._found.minimal_model:
                self._keep_specimen(drafts)
        except UserError as error:
            self._doubt(f"The search ended early. {error}")
        finally:
            scratch.remove(drafts.folder)
        return self._current()

    def _current(self) -> Diagnosis:
        found = replace(self._found, evidence=tuple(self._lab.evidence))
        return replace(found, summary=wording.summary(found, self.first[1] if self.first else None))

    def _update(self, **changes: object) -> None:
        self._found = replace(self._found, **changes)

    def _doubt(self, words: str) -> None:
        self._update(unknowns=(*self._found.unknowns, words))

    def _offer(self, words: str, phrase: str = "") -> None:
        self._update(workarounds=(*self._found.workarounds, Workaround(words, phrase)))

    def _first_run(self, setup: Setup) -> tuple[Session, Outcome, Inputs | None]:
        with Session(self._model, setup, self._lab.limits, self._lab.stop) as session:
            outcome = session.load()
            run = run_plan(session, self._plan) if outcome.worked else None
        return session, run.outcome if run else outcome, run.inputs if run else None

    def _reproduce(self) -> bool:
        lab = self._lab
        lab.step = "Reproduce"
        session, outcome, inputs = self.first = self._first_run(lab.setup)
        self._update(status=outcome.status)
        if outcome.status is Status.CANCELLED:
            raise CancelledError
        lab.symptom, self._inputs = Symptom.of(outcome), inputs.values if inputs else None
        lab.note("as it is", Effect.CURED if outcome.ok else Effect.SAME, outcome.message)
        if outcome.status is Status.PROVIDER_UNUSED or outcome.stage is Stage.START:
            return False
        if outcome.status is Status.ERROR and outcome.attempts > 1:
            self._doubt("No inputs were found that it takes, so the generated inputs may be at fault, not the model.")
        if outcome.ok and not self._is_wrong(session.outputs):
            return False
        if outcome.status is Status.TIMEOUT:
            lab.limits = replace(
                lab.limits, timeout=min(lab.limits.timeout, max(lab.limits.timeout / 3, _SHORTEST_TIMEOUT))
            )
        failed, tried = 1, 1
        while tried < (_REPEATS if failed == tried else _REPEATS_IF_UNSTEADY) and outcome.status is not Status.TIMEOUT:
            failed, tried = (
                failed + (lab.attempt("as it is, again", self._model, self._inputs) is Effect.SAME),
                tried + 1,
            )
        self._update(failure_rate=(failed, tried))
        if failed < tried:
            self._doubt("It comes and goes, so no experiment could pin it on an optimizer or a node.")
        return failed == tried

    def _is_wrong(self, outputs: Values) -> bool:
        lab, plain = self._lab, replace(self._lab.setup, opt_level=OptLevel.NONE, providers=())
        reference = lab.run(self._model, plain, self._inputs) if plain != lab.setup else None
        if not (reference and reference.outcome.ok):
            return False
        difference = real_difference(self._model, outputs, reference.outputs)
        lab.note("unoptimized, on the CPU", Effect.CURED, difference or "The results agree.")
        if not difference:
            return False
        is_random = any(
            node.op_type.startswith(("Random", "Bernoulli", "Multinomial"))
            for g in self._model.all_graphs()
            for node in g.nodes
        )
        for _ in range(_REPEATS_IF_UNSTEADY if is_random else 1):
            if real_difference(self._model, lab.run(self._model, plain, self._inputs).outputs, reference.outputs):
                self._doubt("Its results change from run to run, so they could not be checked.")
                return False
        lab.symptom, lab.reference = Symptom(WRONG_RESULT, Stage.RUN), reference.outputs
        self._update(status=WRONG_RESULT)
        return True

    def _investigate(self, drafts: Drafts) -> None:
        lab, model = self._lab, self._model
        lab.step = "Vary"
        self._find_a_reference()
        unoptimized_differs = self._vary(drafts)
        if lab.symptom.stage is Stage.RUN and lab.symptom.status != WRONG_RESULT and self._inputs:
            self._update(cause=find_trigger(lab, self._plan, self._inputs))
        if unoptimized_differs:
            lab.step = "Optimizer"
            for name in curing_optimizers(lab, model, self._inputs):
                self._update(optimizers=(*self._found.optimizers, name))
                self._offer(f"Disable the optimizer {name}.")
        if model.format is Format.ORT:
            return self._doubt("A model in the ORT format cannot be cut or rewritten.")
        lab.step = "Shrink"
        with suppress(UserError):  # Weights that cannot be read are the fault itself.
            shrink(lab, drafts, self._inputs, self._take_specimen)
        if self._specimen:
            self._keep_specimen(drafts)
            self._check_specimen(drafts, self._specimen)
            self._anonymize(drafts)
        else:
            self._doubt("No part of the model failed the same way by itself.")
        if self._found.cause:
            return self._offer(f"Correct the data: it fails on {self._found.cause}.")
        lab.step = "Repair"
        return self._repair(drafts)

    def _find_a_reference(self) -> None:
        """Inputs that the model takes and its results on them, from wherever it works."""
        lab = self._lab
        plain = replace(lab.setup, opt_level=OptLevel.NONE, providers=(), profile=False, disabled_optimizers=())
        for runtime in () if lab.reference else (lab.setup.runtime, *self._brief.runtimes[:1]):
            setup = replace(plain, runtime=runtime)
            if self._inputs is not None:
                outputs = lab.run(self._model, setup, self._inputs).outputs
            else:
                session, outcome, inputs = self._first_run(setup)
                outputs, self._inputs = session.outputs, inputs.values if inputs and outcome.worked else None
            if outputs:
                again = lab.run(self._model, setup, self._inputs).outputs
                lab.reference = (
                    {} if real_difference(self._model, again, outputs) else outputs
                )  # A random model has none.
                break
        if self._inputs is None:
            with suppress(UserError):
                self._inputs = self._plan.build(self._plan.first).values

    def _vary(self, drafts: Drafts) -> bool:
        """Returns whether an optimizer may be involved."""
        lab, setup = self._lab, self._lab.setup
        levels = list(OptLevel)[: list(OptLevel).index(setup.opt_level)]
        variations = [
            *((f"optimization level {level}", replace(setup, opt_level=level)) for level in reversed(levels)),
            ("the CPU provider", replace(setup, providers=())),
            ("one thread", replace(setup, threads=1)),
            ("no arena and no memory pattern", replace(setup, arena=False, memory_pattern=False)),
            (
                f"loading from {'its path' if setup.from_bytes else 'bytes'}",
                replace(setup, from_bytes=not setup.from_bytes),
            ),
            ("profiling off", replace(setup, profile=False)),
            ("no optimizer disabled", replace(setup, disabled_optimizers=())),
            *((f"ONNX Runtime {runtime.title}", replace(setup, runtime=runtime)) for runtime in self._brief.runtimes),
        ]
        effects = {}
        for words, varied in variations:
            if varied != setup:
                effects[words] = lab.attempt(words, self._model, self._inputs, varied)
                is_lower_than_a_cure = "level" in words and any(
                    "level" in w.description for w in self._found.workarounds
                )
                if effects[words] is Effect.CURED and not is_lower_than_a_cure:
                    # Naming the optimizer says more than a lower level does.
                    self._offer(f"Use {words}.", "" if "level" in words else words.removesuffix(" (bundled)"))
        if self._model.skeleton and drafts.original().graph.value_info:
            with suppress(UserError):
                stripped = drafts.loadable(repairs.without_saved_shapes(drafts.original()))
                if lab.attempt("its saved shapes stripped", stripped, self._inputs) is Effect.CURED:
                    self._offer("Strip the shapes that are saved in the model.")
        return any(effect is not Effect.SAME for words, effect in effects.items() if "level" in words)

    def _take_specimen(self, specimen: Specimen) -> None:
        self._specimen = specimen
        own = {node.label for graph in self._model.all_graphs() for node in graph.nodes}
        inner = self.first[1].node if self.first else None
        labels = [node.label for node in specimen.nodes] + [inner or ""] * any(
            node.subgraphs for node in specimen.nodes
        )
        self._update(nodes=tuple(label for label in dict.fromkeys(labels) if label in own))

    def _inputs_of(self, drafts: Drafts, specimen: Specimen) -> Values:
        if specimen.inputs is not None:
            return specimen.inputs
        with suppress(UserError):
            plan = Plan(Planner(drafts.loadable(specimen.proto)), Request())
            return plan.build(plan.first).values
        return {}

    def _save_inputs(self, inputs: Values, name: str) -> str:
        with writing(self._brief.out / name, make_folder=True) as file:
            npy.write_npz(file, inputs)
        return str(self._brief.out / name)

    def _keep_specimen(self, drafts: Drafts) -> None:
        specimen = self._specimen
        assert specimen
        if self._found.status == Status.OUT_OF_MEMORY and specimen.nodes:
            large = f"the tensor {quoted(specimen.nodes[-1].outputs[0])} growing too large"
            self._update(too_large=large)
        with suppress(UserError):
            path = drafts.save(specimen.proto, self._brief.out / "minimal.onnx")
            self._update(
                minimal_model=path, minimal_inputs=self._save_inputs(self._inputs_of(drafts, specimen), "minimal.npz")
            )

    def _anonymize(self, drafts: Drafts) -> None:
        assert self._specimen
        if not self._found.minimal_model or self._specimen.proto.functions:
            return
        proto = drafts.whole(self._specimen.proto)
        inputs = anonymize(proto, self._inputs_of(drafts, self._specimen))
        fed = inputs if self._specimen.inputs is not None else None
        if (
            self._lab.attempt("names and weights replaced", drafts.loadable(proto), fed, same_meaning=False)
            is Effect.SAME
        ):
            path = drafts.save(proto, self._brief.out / "anonymized.onnx")
            self._update(anonymized_model=path, anonymized_inputs=self._save_inputs(inputs, "anonymized.npz"))

    def _find_release(self) -> None:
        version = self.first[1].runtime_version if self.first else None
        if self._brief.find_release and version:
            self._lab.step = "Release"
            for release in nearest_working(self._lab, self._model, self._inputs, version):
                side = "ends in" if version_key(release) > version_key(version)[:2] else "begins after"
                self._offer(f"Use ONNX Runtime {release}: the fault {side} that release.", f"ONNX Runtime {release}")

    def _check_specimen(self, drafts: Drafts, specimen: Specimen) -> None:
        lab = self._lab
        for name in self._found.optimizers[:1]:
            without = replace(lab.setup, disabled_optimizers=(*lab.setup.disabled_optimizers, name))
            model = drafts.loadable(specimen.proto)
            if (
                lab.attempt(f"the minimal model without {name}", model, specimen.inputs, without, same_meaning=False)
                is not Effect.CURED
            ):
                self._doubt(f"Disabling {name} does not cure the minimal model, which may show another fault.")
        if len(specimen.nodes) == 1 and lab.symptom.stage is Stage.LOAD:
            harmless = drafts.loadable(with_a_harmless_graph(specimen.proto))
            if lab.attempt("a harmless node in its place", harmless, None, same_meaning=False) is Effect.SAME:
                self._update(nodes=())  # The fault is in the model's header.

    def _repair(self, drafts: Drafts) -> None:
        lab, version = self._lab, self.first[1].runtime_version if self.first else None
        if lab.symptom.status in (Status.TIMEOUT, Status.OUT_OF_MEMORY) or self._inputs is None:
            return
        types = declared_types(self._model) | inferred_types(self._model, lab.stop)
        candidates = chain(
            repairs.around_nodes(drafts.original(), self._found.nodes, types),
            repairs.whole_model(drafts, release_of(version or ""), lab.stop),
        )
        for words, proto in candidates:
            if lab.attempt(words, drafts.loadable(proto), self._inputs) is Effect.CURED:
                self._update(repaired_model=drafts.save(proto, self._brief.out / "repaired.onnx"))
                self._offer(f"Use the model that was repaired by {words}.", "the repaired model")
                if not lab.reference:
                    self._doubt(
                        "The repaired model runs, but there was no working reference to check its results against."
                    )
                return
        self._doubt("None of the rewrites that were tried repairs the model.")

"""The smallest model that fails: which nodes it blames, and the files that it becomes."""

from contextlib import suppress

from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.base.text import quoted
from onnxscope.diagnose.anonymize import anonymize
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.declare import declared
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.draft import Drafts, Specimen
from onnxscope.diagnose.result import Effect
from onnxscope.diagnose.shrink import shrink, with_a_harmless_graph
from onnxscope.diagnose.unnest import before_inlining
from onnxscope.model import convert
from onnxscope.tensors import npy
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request
from onnxscope.trial.outcome import Stage, Status

_MOST_HOLDERS_NAMED = 2


class Minimizer:
    def __init__(self, case: Case, drafts: Drafts) -> None:
        self._case, self._drafts = case, drafts
        self._specimen: Specimen | None = None
        self._own = {node.label for graph in case.model.all_graphs() for node in graph.nodes}

    def search(self) -> None:
        with suppress(UserError):  # Weights that cannot be read are the fault itself.
            shrink(self._case.lab, self._drafts, self._case.inputs, self._blame)
        if not self._specimen:
            return self._case.doubt("No part of the model failed the same way by itself.")
        if complete := declared(self._case.lab, self._drafts, self._specimen):
            self._specimen = complete
        else:
            self._case.doubt("The minimal model leaves a rank undeclared, which onnx's checker refuses.")
        self.save()
        self._check(self._specimen)
        return self._anonymize(self._specimen)

    def save(self) -> None:
        """The best specimen so far, unless it is saved already."""
        case, specimen = self._case, self._specimen
        if not specimen or case.found.minimal_model:
            return
        if case.found.status == Status.OUT_OF_MEMORY and specimen.nodes:
            case.update(too_large=f"the tensor {quoted(specimen.nodes[-1].outputs[0])} growing too large")
        try:
            path = self._drafts.save(specimen.proto, case.brief.out / "minimal.onnx")
            case.update(minimal_model=path, minimal_inputs=self._save_inputs(self._inputs_of(specimen), "minimal.npz"))
        except UserError as error:
            case.doubt(f"The minimal model was not saved. {error}")

    def _blame(self, specimen: Specimen) -> None:
        self._specimen, first = specimen, self._case.first
        graph = convert.graph(specimen.proto.graph)
        labels = [node.label for node in graph.nodes if not node.constant]
        if first and first.outcome.node and any(node.subgraphs for node in graph.nodes):
            labels.append(first.outcome.node)
        inside = self._as_the_user_names(list(specimen.taken_from))[-_MOST_HOLDERS_NAMED:]
        nodes = [label for label in self._as_the_user_names(labels) if label not in inside]
        self._case.update(nodes=(*nodes, *inside), inside=tuple(inside) if nodes else ())
        types = [value.dtype for value in graph.inputs] + [weight.dtype for weight in graph.weights()]
        self._case.update(operand_types=tuple(dict.fromkeys(types)))

    def _as_the_user_names(self, labels: list[str]) -> list[str]:
        named = (label if label in self._own else before_inlining(label) for label in labels)
        return [label for label in dict.fromkeys(named) if label in self._own]

    def _inputs_of(self, specimen: Specimen) -> Values:
        if specimen.inputs is not None:
            return specimen.inputs
        with suppress(UserError):
            plan = Plan(Planner(self._drafts.loadable(specimen.proto)), Request())
            return plan.build(plan.first).values
        return {}

    def _save_inputs(self, inputs: Values, name: str) -> str:
        path = self._case.brief.out / name
        with writing(path, make_folder=True) as file:
            npy.write_npz(file, inputs)
        return str(path)

    def _check(self, specimen: Specimen) -> None:
        case, lab = self._case, self._case.lab
        for name in case.found.optimizers[:1]:
            change, model = f"the minimal model without {name}", self._drafts.loadable(specimen.proto)
            effect = lab.attempt(change, model, specimen.inputs, lab.setup.without(name), same_meaning=False)
            if effect is not Effect.CURED:
                case.doubt(f"Disabling {name} does not cure the minimal model, which may show another fault.")
        if len(specimen.nodes) == 1 and lab.symptom.stage is Stage.LOAD:
            harmless = self._drafts.loadable(with_a_harmless_graph(specimen.proto))
            if lab.attempt("a harmless node in its place", harmless, None, same_meaning=False) is Effect.SAME:
                case.update(nodes=(), inside=())  # The fault is in the model's header.

    def _anonymize(self, specimen: Specimen) -> None:
        case, drafts = self._case, self._drafts
        if not case.found.minimal_model or specimen.proto.functions:
            return
        proto = drafts.whole(specimen.proto)
        inputs = anonymize(proto, self._inputs_of(specimen))
        fed = inputs if specimen.inputs is not None else None
        if (
            case.lab.attempt("names and weights replaced", drafts.loadable(proto), fed, same_meaning=False)
            is Effect.SAME
        ):
            path = drafts.save(proto, case.brief.out / "anonymized.onnx")
            case.update(anonymized_model=path, anonymized_inputs=self._save_inputs(inputs, "anonymized.npz"))

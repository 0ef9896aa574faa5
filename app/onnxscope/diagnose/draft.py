"""A model that is being edited. Its large weights stay in the user's file until it is saved."""

from pathlib import Path

from onnxscope.base import scratch
from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.base.records import Record, replace
from onnxscope.base.units import MB
from onnxscope.diagnose.difference import Values
from onnxscope.model import convert
from onnxscope.model.external import external_weights
from onnxscope.model.graph import Model, Node
from onnxscope.model.protos import pb
from onnxscope.model.read import read_model
from onnxscope.model.rewrite.inline_weights import MOST_IN_ONE_FILE, bring_weights_in, size_elsewhere, tensors_in_model
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.skeleton import raw_data_span
from onnxscope.model.weights import read_tensor

_COPY_UP_TO = 16 * MB


class Specimen(Record):
    """A model that fails, as a skeleton, with the inputs that make it."""

    proto: "pb.ModelProto"
    inputs: Values | None
    taken_from: tuple[str, ...] = ()
    """The nodes that held these, outermost first."""

    @property
    def nodes(self) -> list[Node]:
        return [node for node in convert.graph(self.proto.graph).nodes if not node.constant]


class Drafts:
    """Turns edited skeletons of one model into files."""

    def __init__(self, model: Model) -> None:
        self.model, self.folder = model, scratch.new_folder()
        self._has_external_data = bool(external_weights(model))

    def original(self) -> "pb.ModelProto":
        return pb.ModelProto.FromString(self.model.skeleton)

    def as_model(self, proto: "pb.ModelProto") -> Model:
        """To cut and to infer types in. It cannot be loaded."""
        return replace(self.model, graph=convert.graph(proto.graph), skeleton=proto.SerializeToString())

    def loadable(self, proto: "pb.ModelProto") -> Model:
        """For one trial: the next call replaces it. A large draft points into the user's file for its weights."""
        proto, model = copy_of(proto), self.model
        tensors = [tensor for tensor, _ in tensors_in_model(proto) if tensor.external_data]
        is_large = size_elsewhere(proto) > _COPY_UP_TO and model.binary == model.path
        home = model.path if self._has_external_data else model.path.resolve()
        for tensor in tensors:
            if is_large and (span := raw_data_span(tensor)):
                del tensor.external_data[:]
                tensor.data_location = tensor.EXTERNAL
                for key, value in (("location", home.name), ("offset", span.offset), ("length", span.length)):
                    tensor.external_data.add(key=key, value=str(value))
            elif tensor.data_location != tensor.EXTERNAL:
                tensor.CopyFrom(read_tensor(model, convert.weight(tensor)))
        path = self.folder / "draft.onnx"
        with writing(path, durable=False) as file:
            file.write(proto.SerializeToString())
        draft = read_model(path)
        return replace(draft, path=home, stamp=model.stamp) if external_weights(draft) else draft

    def whole(self, proto: "pb.ModelProto") -> "pb.ModelProto":
        """With all of its weights inside."""
        proto = copy_of(proto)
        if size_elsewhere(proto) > MOST_IN_ONE_FILE:
            raise UserError("The edited model is too large for one file.")
        bring_weights_in(self.model, proto)
        return proto

    def save(self, proto: "pb.ModelProto", path: Path) -> str:
        content = self.whole(proto).SerializeToString()
        with writing(path, make_folder=True) as file:
            file.write(content)
        return str(path)

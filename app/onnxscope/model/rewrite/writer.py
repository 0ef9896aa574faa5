"""Writing an edited model to a file. Until then it is a skeleton, whose large weights stay in the user's files."""

from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination, reading, writing
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.base.units import MB
from onnxscope.model import convert
from onnxscope.model.external import external_files, external_weights
from onnxscope.model.graph import Model
from onnxscope.model.protos import pb
from onnxscope.model.read import read_model
from onnxscope.model.rewrite.inline_weights import MOST_IN_ONE_FILE, bring_weights_in, size_elsewhere, tensors_in_model
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.shapes import known_types
from onnxscope.model.skeleton import raw_data_span
from onnxscope.model.values import Value
from onnxscope.model.weights import read_tensor

_COPY_UP_TO = 16 * MB


class ModelWriter:
    """Turns edited skeletons of `model` into files. Temporary ones go in `folder`, which the caller removes.

    Its methods raise `UserError` if a weight cannot be read or a file cannot be written.
    """

    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder
        self._has_external_data = bool(external_weights(model))

    def original(self) -> "pb.ModelProto":
        """A fresh skeleton of the unedited model."""
        return pb.ModelProto.FromString(self.model.skeleton)

    def as_model(self, proto: "pb.ModelProto") -> Model:
        """A model to read and to cut. It has no file, so it cannot be loaded."""
        return replace(self.model, graph=convert.graph(proto.graph), skeleton=proto.SerializeToString())

    def types_in(self, proto: "pb.ModelProto", stop: StopToken) -> dict[str, Value]:
        """The declared and the inferred types of its tensors."""
        return known_types(self.as_model(proto), stop)

    def loadable(self, proto: "pb.ModelProto") -> Model:
        """A model for one trial: the next call overwrites it. A large one reads its weights from the user's file."""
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

    def with_weights(self, proto: "pb.ModelProto") -> "pb.ModelProto":
        """A copy with all of its weights inside."""
        proto = copy_of(proto)
        if size_elsewhere(proto) > MOST_IN_ONE_FILE:
            raise UserError("The edited model is too large for one file.")
        bring_weights_in(self.model, proto)
        return proto

    def save(self, proto: "pb.ModelProto", path: Path) -> str:
        """Write it as one file, and return the path."""
        content = self.with_weights(proto).SerializeToString()
        with writing(path, make_folder=True) as file:
            file.write(content)
        return str(path)


def make_standalone(proto: "pb.ModelProto", model: Model, destination: Path, stop: StopToken) -> None:
    """Bring the weights of `model` into `proto` or, past protobuf's limit, copy their files beside `destination`."""
    if size_elsewhere(proto) <= MOST_IN_ONE_FILE:
        bring_weights_in(model, proto)
        return
    sources = external_files(model)
    copies = {location: destination.with_name(f"{destination.name}.{at}.data") for at, location in enumerate(sources)}
    for tensor in (tensor for tensor, _ in tensors_in_model(proto) if tensor.external_data):
        location = convert.external(tensor).location
        if tensor.data_location == tensor.EXTERNAL and location in copies:
            next(entry for entry in tensor.external_data if entry.key == "location").value = copies[location].name
        else:  # It lies in the model's own file, or is missing, which this says.
            tensor.CopyFrom(read_tensor(model, convert.weight(tensor)))
    for location, copy in copies.items():
        check_destination(copy, model.path, *sources.values())
        with reading(sources[location]) as source, writing(copy) as target:
            while piece := source.read(2**24):
                stop.check()
                target.write(piece)

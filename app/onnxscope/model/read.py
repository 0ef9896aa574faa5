"""Opening a model."""

import os
from pathlib import Path

from google.protobuf.message import DecodeError

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, reading, writing
from onnxscope.base.text import printable
from onnxscope.base.units import GB, format_size
from onnxscope.model import convert, skeleton
from onnxscope.model.graph import Format, Graph, Model, Stamp
from onnxscope.model.protos import pb
from onnxscope.model.sniff import HEAD_BYTES, sniff

MAX_TEXT_BYTES = 1 * GB
_AGAIN = "Download or export it again."


def read_model(path: str | Path, encoding: str | None = None) -> Model:
    """Read a model's structure, whatever its name. Raises `UserError` for anything that is not a model.

    `encoding` is that of a model written as text, and is detected by default.
    An `.ort` model comes back with an empty graph: only a worker can tell its inputs and outputs.
    """
    path = binary = absolute(path)
    name = printable(path.name)
    with reading(path) as file:
        status = os.fstat(file.fileno())
        stamp = Stamp(status.st_size, status.st_mtime_ns)
        form = sniff(file.read(HEAD_BYTES), name)
    if form is Format.ORT:
        return Model(path, binary, form, stamp, Graph(""))
    if form is not Format.ONNX:
        binary = _binary_copy(path, form, stamp.size, name, encoding)
    structure, proto = _read_structure(binary, name)
    return Model(
        path,
        binary,
        form,
        stamp,
        convert.graph(proto.graph),
        ir_version=proto.ir_version,
        opsets={convert.domain(opset.domain): opset.version for opset in proto.opset_import},
        producer=f"{convert.text(proto.producer_name)} {convert.text(proto.producer_version)}".strip(),
        metadata=_metadata(proto),
        functions=tuple(map(convert.function, proto.functions)),
        training_graphs=tuple(
            convert.graph(graph) for info in proto.training_info for graph in (info.initialization, info.algorithm)
        ),
        skeleton=structure,
    )


def _binary_copy(path: Path, form: Format, size: int, name: str, encoding: str | None) -> Path:
    # Late: a binary model needs neither psutil nor protobuf's text parsers.
    from onnxscope.base import scratch
    from onnxscope.model.text_forms import to_binary

    if size > MAX_TEXT_BYTES:
        raise UserError(
            f"{name} is {format_size(size)} of text, and the limit is {format_size(MAX_TEXT_BYTES)}.",
            "Save the model in ONNX's binary form.",
        )
    with reading(path) as file:
        converted = to_binary(file.read(), form, name, encoding)
    binary = scratch.new_folder() / "model.onnx"
    with writing(binary) as file:
        file.write(converted)
    return binary


def _read_structure(path: Path, name: str) -> tuple[bytes, "pb.ModelProto"]:
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        head = file.read(3)
        try:
            structure = skeleton.read_skeleton(file, size)
            proto = pb.ModelProto.FromString(structure)
        except skeleton.TooLargeError as error:
            raise _too_large(name, str(error)) from error
        except (skeleton.TruncatedError, skeleton.MalformedError, DecodeError) as error:
            raise _unreadable(name, size, head, error) from error
    if proto.HasField("graph") and (proto.ir_version > 0 or proto.opset_import or proto.graph.node):
        return structure, proto
    if proto.producer_name and _starts_like_a_model(head) and size < 1000:
        raise UserError(f"{name} is truncated: it ends before its graph.", _AGAIN)
    raise UserError(
        f"{name} is not an ONNX model: it holds no graph.",
        "It may be a tensor, a TensorFlow graph or a model's external data. Open the .onnx file.",
    )


def _unreadable(name: str, size: int, head: bytes, error: Exception) -> UserError:
    if not _starts_like_a_model(head):
        return UserError(
            f"{name} is not an ONNX model: its bytes match no format that onnxscope knows.",
            "If it is a model's external data, open the .onnx file beside it. Otherwise download it again.",
        )
    if isinstance(error, skeleton.TruncatedError):
        return UserError(
            f"{name} is truncated: it has {size:,} bytes of at least {error.expected_size:,}.",
            "The download or the copy was cut short. Fetch it again.",
        )
    if "depth" in str(error).lower():
        return _too_large(name, f"its messages nest more than {skeleton.MAX_NESTING} deep")
    where = f" at byte {error.offset:,}" if isinstance(error, skeleton.MalformedError) else ""
    return UserError(f"{name} starts like an ONNX model, but is damaged{where}.", _AGAIN)


def _too_large(name: str, reason: str) -> UserError:
    return UserError(
        f"{name} is past onnxscope's limits: {reason}.",
        "No exporter is known to write such a model, so the file is probably damaged.",
    )


def _starts_like_a_model(head: bytes) -> bool:
    """An IR version, and then another of the model's fields."""
    return head[0] == 0x08 and all(0 < byte < 64 for byte in head[1:2]) and head[2:] in b"\x12\x1a\x22\x28\x32\x3a\x42"


def _metadata(proto: "pb.ModelProto") -> tuple[tuple[str, str], ...]:
    entries = [
        ("description", proto.doc_string),
        ("domain", proto.domain),
        ("model version", str(proto.model_version or "")),
    ]
    entries = [entry for entry in entries if entry[1]]
    entries += [(entry.key, entry.value) for entry in proto.metadata_props]
    return tuple((convert.text(key), convert.text(content)) for key, content in entries)

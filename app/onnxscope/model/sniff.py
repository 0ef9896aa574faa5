"""What a file is, judged by its first bytes and never by its name."""

import re

from onnxscope.base import text
from onnxscope.base.errors import UserError
from onnxscope.model.graph import Format

HEAD_BYTES = 8192

_EXPORT = "Export the model to ONNX with torch.onnx.export or Optimum."
_UNPACK = "Unpack it and open the model inside."
_DOWNLOAD = "Download the model again from its direct link (on Hugging Face, /resolve/ in place of /blob/)."

_BINARY_SIGNATURES = [
    (re.compile(pattern, re.DOTALL), what, advice)
    for pattern, what, advice in (
        (rb"PK\x03\x04.{0,400}?(data\.pkl|constants\.pkl|/\.data/)", "a PyTorch checkpoint", _EXPORT),
        (rb"PK\x03\x04.{26}[^\x00]{0,200}?\.npy", "a NumPy archive of tensors", "Use it as a model's inputs."),
        (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
        (rb"\x80[\x02-\x05]", "a PyTorch checkpoint or another Python pickle", _EXPORT),
        (rb"\x1f\x8b", "a gzip archive", _UNPACK),
        (rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!", "a compressed archive", _UNPACK),
        (rb".{257}ustar(\x0000|  \x00)", "a tar archive", _UNPACK),
        (rb"GGUF", "a GGUF model for llama.cpp", "Look for an ONNX export of the same model."),
        (rb"....TFL3", "a TensorFlow Lite (TFLite) model", "Convert it with tf2onnx."),
        (rb'....\x00{4}\{\s*["}]', "a safetensors file, with weights and no graph", _EXPORT),
        (rb"\x89HDF", "an HDF5 file, such as a Keras model", "Convert it with tf2onnx."),
        (rb"\x93NUMPY", "a NumPy tensor", "Use it as a model's input."),
        (rb"\x89PNG|\xff\xd8\xff|GIF8", "an image", "Open an .onnx file."),
        (rb"\x7fELF|MZ|\xcf\xfa\xed\xfe", "a program or a library", "Open an .onnx file."),
        (rb"%PDF", "a PDF document", "Open an .onnx file."),
        (rb"\x00{16}", "zeros, like a download that never started", "Download it again."),
    )
]
_TEXT_SIGNATURES = [
    (re.compile(pattern, re.IGNORECASE), what, advice)
    for pattern, what, advice in (
        (r"version https://(git-lfs|hawser)", "a Git LFS pointer", "Run `git lfs pull` to fetch the model."),
        (r"<(!doctype|html|head|body|!--)", "an HTML page, probably a failed download", _DOWNLOAD),
        (r"<\?xml", "an XML document, perhaps a server's error", _DOWNLOAD),
    )
]
_COMMENTS = re.compile(r"(?:\s+|#[^\n]*)*")
_TEXTPROTO = re.compile(
    r"(ir_version|producer_\w+|domain|model_version|doc_string)\s*:|(graph|opset_import|metadata_props)\s*:?\s*[{<]"
)
_ONNX_TEXT = re.compile(r"<\s*\w+\s*:|[\w.\"/-]+\s*\([^{]*\)\s*=>")


def sniff(head: bytes, name: str) -> Format:
    """The format to read the file as. Raises `UserError` for a file that is clearly something else."""
    if not head:
        raise UserError(f"{name} is empty.", "Download or export the model again.")
    if head[4:8] == b"ORTM":
        return Format.ORT
    for pattern, what, advice in _BINARY_SIGNATURES:
        if pattern.match(head):
            raise _not_a_model(name, what, advice)
    if is_binary_model(head):
        return Format.ONNX
    start = text.decode(head)
    return _sniff_text(start.lstrip(), name) if text.is_text(start) else Format.ONNX


def is_binary_model(head: bytes) -> bool:
    """Whether a file starts with ONNX's IR version field or ORT's mark. Such a file need not be tried as text."""
    return head.startswith(b"\x08") or head[4:8] == b"ORTM"


def _sniff_text(head: str, name: str) -> Format:
    for pattern, what, advice in _TEXT_SIGNATURES:
        if pattern.match(head):
            raise _not_a_model(name, what, advice)
    if head.startswith("{"):
        return Format.JSON
    head = _COMMENTS.sub("", head, count=1)
    if _TEXTPROTO.match(head):
        return Format.TEXTPROTO
    if _ONNX_TEXT.match(head):
        return Format.TEXT
    start = text.quoted(head.partition("\n")[0])
    raise _not_a_model(name, f"text that starts with {start}", "If it was downloaded, download it again.")


def _not_a_model(name: str, what: str, advice: str) -> UserError:
    return UserError(f"{name} is not an ONNX model: it is {what}.", advice)

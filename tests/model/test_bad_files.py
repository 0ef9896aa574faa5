import gzip
import io
import os
import pickle
import random
import struct
import zipfile

import pytest

from onnxscope.base.errors import UserError
from onnxscope.model import skeleton
from onnxscope.model.read import read_model
from tests.support.models import HEALTHY
from tests.support.processes import refusal


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "x")
    return buffer.getvalue()


def field(number, body):
    length, encoded = len(body), b""
    while length > 127:
        encoded, length = encoded + bytes([length & 127 | 128]), length >> 7
    return bytes([number << 3 | 2]) + encoded + bytes([length]) + body


def nested(levels):
    graph = b""
    for _ in range(levels):
        graph = field(1, field(5, field(6, graph)))
    return b"\x08\x08" + field(7, graph)


BAD_FILES = {
    "is empty": b"",
    "truncated": HEALTHY.read_bytes()[:5000],
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "HTML page": b"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>",
    "zip archive": zipped("model.onnx"),
    "gzip archive": gzip.compress(b"x"),
    "PyTorch checkpoint\\.": zipped("archive/data.pkl"),
    "Python pickle": pickle.dumps(1, 2),
    "safetensors": struct.pack("<Q", 9) + b'{"a": {}}',
    "GGUF": b"GGUF\x03\0\0\0",
    "TFLite": b"\x1c\0\0\0TFL3\0\0",
    "match no format": random.Random(0).randbytes(4000),
    "JSON without a graph": b'{"error": "Invalid username or password."}',
    "starts with 'Entry not found'": b"Entry not found",
    "zeros": bytes(4000),
    "damaged": HEALTHY.read_bytes()[:200] + bytes(20_000),
    "nest more than 100": nested(2000),
    "nest more than": nested(40),
    "cannot be read": b"<ir_version: 8> g (float x) => (float y) { y = Relu(x ",
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, words):
    (tmp_path / "model.onnx").write_bytes(BAD_FILES[words])
    with pytest.raises(UserError, match=words) as caught:
        read_model(tmp_path / "model.onnx")
    assert caught.value.advice


@pytest.mark.parametrize("command", ["inspect", "run"])
def test_the_command_line_refuses_with_status_2(tmp_path, command):
    assert "no such file" in refusal(command, tmp_path / "absent.onnx")
    assert "is a folder" in refusal(command, tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="pipe"):
        read_model(tmp_path / "pipe")


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs POSIX permissions")
def test_no_permission(tmp_path):
    (tmp_path / "m").touch(0o000)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Root may read anything.
    try:
        with pytest.raises(UserError, match="no permission"):
            read_model(tmp_path / "m")
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("limit", ["MAX_FIELDS", "MAX_STRUCTURE_BYTES"])
def test_a_structure_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(skeleton, limit, 10)
    with pytest.raises(UserError, match="past onnxscope's limits"):
        read_model(HEALTHY)

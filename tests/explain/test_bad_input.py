import io
import json
import random
import time
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.stop import StopToken
from onnxscope.explain import log_filter
from onnxscope.explain.reading import explain_file, explain_stream, explain_text
from onnxscope.process.demangle import demangle
from tests.support.models import HEALTHY

LOGS = {path.name: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("logs").iterdir())}
LINES = [line for text in LOGS.values() for line in text.splitlines()]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["values", "frames", "name"]), inner),
    max_leaves=4,
)


def check(explanation):
    assert explanation.summary and explanation.advice
    assert "\\u001b" not in msgspec.json.encode(explanation).decode()


@given(st.lists(st.tuples(st.sampled_from(LINES), st.integers(0, 200), st.text(max_size=3)), max_size=20))
def test_any_mix_of_broken_lines(parts):
    check(explain_text("\n".join(line[:cut] + junk + line[cut:] for line, cut, junk in parts)))


@given(st.binary(max_size=200))
def test_any_bytes(data):
    try:
        check(explain_stream(io.BytesIO(data)))
    except UserError as error:
        assert error.advice


@given(st.sampled_from(["sentry.json", "crashlytics.json", "apple.ips"]), ANY_JSON, st.randoms())
def test_json_with_any_value_anywhere(name, value, choices):
    holder = document = json.loads(LOGS[name].partition("\n")[2] if name.endswith("ips") else LOGS[name])
    while True:
        key = choices.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not holder[key] or not isinstance(holder[key], dict | list) or choices.random() < 0.2:
            break
        holder = holder[key]
    holder[key] = value
    check(explain_text(json.dumps(document)))


@pytest.mark.parametrize("content", [HEALTHY.read_bytes(), bytes(5000), random.Random(0).randbytes(5000)], ids="abc")
def test_a_binary_file_is_refused(content, tmp_path):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(UserError, match="is not text"):
        explain_file(tmp_path / "log")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        explain_file(tmp_path / "absent")
    with pytest.raises(UserError):
        explain_file(tmp_path)


def test_reading_can_be_stopped():
    (stop := StopToken()).set()
    with pytest.raises(CancelledError):
        explain_text("139", stop)


@pytest.mark.parametrize(("plain_lines", "wide_lines"), [(30, 1), (30, 50), (0, 50)])
def test_the_wide_log_of_onnxruntime_among_plain_text(plain_lines, wide_lines):
    wide = "[E:onnxruntime:, a.cc:1 Run] The input is empty\n".encode("utf-16-le") * wide_lines
    explanation = explain_stream(io.BytesIO(b"starting the reader\n" * plain_lines + wide + b"exit code -1073741819\n"))
    assert (explanation.signal, explanation.error) == ("STATUS_ACCESS_VIOLATION", "The input is empty.")


def test_a_log_is_read_in_the_encoding_that_is_named():
    saved = "Ошибка сегментирования\n".encode("cp866")
    assert "".join(log_filter.decoded(io.BytesIO(saved), "a.log", "cp866")) == "Ошибка сегментирования\n"
    with pytest.raises(UserError, match=r"a\.log is not utf-8 text"):
        list(log_filter.decoded(io.BytesIO(saved), "a.log", "utf-8"))


def test_a_crash_in_the_middle_of_one_endless_line():
    filler = "waiting " * 400_000
    explanation = explain_text(filler + LOGS["tombstone.txt"].replace("\n", " ") + filler)
    assert (explanation.signal, explanation.frames[0].offset) == ("SIGBUS", 0x5E1A22)


@pytest.mark.parametrize("unit", ["a", " ", "(", "0", "a.so", "a:", "#0 ", "1 a ", "/", "[", "exit ", "a at ", "::"])
def test_no_line_makes_a_pattern_slow(unit):
    heads = ["", "#0 ", "#00 pc 0 ", "0 a 0x1 ", "1: 0x1 ", "signal c0000005 ", "[E:onnxruntime] ", "a.dll!", "F/"]
    start = time.process_time()
    explain_text("\n".join(head + unit * (1900 // len(unit)) + "!" for head in heads * 10))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN11onnxruntime5Graph7ResolveEv", "onnxruntime::Graph::Resolve()"),
        ("__ZN11onnxruntime5Graph7ResolveEv", "onnxruntime::Graph::Resolve()"),
        ("_ZN35_$LT$ort..Value$u20$as$u20$Drop$GT$4drop17h0123456789abcdefE.llvm.12", "<ort::Value as Drop>::drop"),
        ("_RNvNtCs1234_3ort7session3run", "ort::session::run"),
        ("?Run@InferenceSession@onnxruntime@@QEAAXXZ", "onnxruntime::InferenceSession::Run"),
        ("_Znot a name", "_Znot a name"),
        ("main", "main"),
    ],
)
def test_demangling(symbol, name):
    assert demangle(symbol) == name


def test_a_name_cannot_overflow_the_demangler_or_unfold_without_end():
    doubling = "".join(f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert demangle(f"_Z1f1a1bIS_S_E{doubling}") == "f"
    assert demangle("_Z1f" + "P" * 100_000 + "i") == "f"

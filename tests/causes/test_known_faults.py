import pytest

from onnxscope.causes.blame import Where
from onnxscope.causes.known_faults import Symptoms, entries, known_faults
from onnxscope.explain.reading import explain_text


def phone(signal, abi, *, android=16, extra="", module="libonnxruntime.so", symbol=""):
    return (
        f"{extra}\nBuild fingerprint: 'acme/wren/wren:{android}/AB1/1:user/release-keys'\nABI: '{abi}'\n"
        f"signal {signal}, fault addr 0xb3c41a61\nbacktrace:\n#00 pc 005e1a22  /data/app/x/{module} {symbol}\n"
    )


MISALIGNED, ILLEGAL = "7 (SIGBUS), code 1 (BUS_ADRALN)", "4 (SIGILL), code 1 (ILL_ILLOPC)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (phone(MISALIGNED, "arm"), {"misaligned-attribute": "likely"}),
        (phone(MISALIGNED, "arm", extra="onnxruntime 1.25.0"), {"misaligned-attribute": "possible"}),
        (phone(MISALIGNED, "arm", extra="onnxruntime 1.24.3"), {"misaligned-attribute": "likely"}),
        (phone(MISALIGNED, "arm", extra="onnxruntime 1.26.0"), {}),
        (phone(MISALIGNED, "arm", extra="onnxruntime 1.10.0"), {}),
        (phone(ILLEGAL, "arm64", extra="onnxruntime-android:1.10.0"), {}),
        (phone(ILLEGAL, "arm64", extra="onnxruntime-android:1.14.0"), {}),
        (f"F/libc: Fatal signal {MISALIGNED}, fault addr 0xb3c41a61", {"misaligned-attribute": "possible"}),
        (phone(MISALIGNED, "arm64"), {}),
        (phone(MISALIGNED, "arm", module="libcamera.so"), {}),
        (phone(MISALIGNED, "arm", symbol="(OrtApis::Run()+4)"), {}),
        (phone("7 (SIGBUS), code 2 (BUS_ADRERR)", "arm"), {}),
        (phone(ILLEGAL, "arm64"), {"cpu-register": "possible", "sme-detection": "possible"}),
        (phone(ILLEGAL, "arm64", android=10), {"cpu-register": "possible"}),
        (phone(ILLEGAL, "arm64", extra="onnxruntime-android:1.16.1"), {"cpu-register": "likely"}),
        (phone(ILLEGAL, "arm64", extra="onnxruntime-android:1.16.2"), {}),
        (phone(ILLEGAL, "arm64", extra="ONNX Runtime 1.23.2 on SM8850"), {"sme-detection": "likely"}),
        (phone(ILLEGAL, "arm64", extra="ONNX Runtime 1.25.0 on SM8850"), {}),
        (phone(ILLEGAL, "x86_64"), {}),
        ("onnxruntime-linux-aarch64-1.21.0\nIllegal instruction", {"arm-board-import": "likely"}),
        ("onnxruntime-linux-aarch64-1.20.0\nIllegal instruction", {}),
        ("Illegal instruction", {}),
        ("Load model from ?????? failed:Load model ?????? failed", {"narrow-path": "likely"}),
        ("Load model from model.onnx failed:Load model model.onnx failed", {}),
        ("Failed to find op_id: com.ms.internal.nhwc:Conv:1", {"xnnpack-nhwc": "possible"}),
    ],
)
def test_a_fault_is_named_as_surely_as_the_log_allows(text, expected):
    assert {fault.name: fault.confidence for fault in explain_text(text).known_faults} == expected


def test_each_fault_has_a_source_and_a_next_step():
    assert all(entry.source.startswith("https://") and entry.advice for entry in entries())


@pytest.mark.parametrize(
    ("error", "names"),
    [
        ("Attempt to use DefaultLogger but none has been registered", []),
        ("onnxruntime.so: cannot enable executable stack", []),
        ("Status Message: CUDA error cudaErrorNoKernelImageForDevice", ["gpu-architecture"]),
    ],
)
def test_a_trial_is_not_held_against_the_faults_of_a_program(error, names):
    facts = {"signal": None, "architecture": "x86_64", "os": "Linux", "stage": None, "runtime_version": "1.22.0"}
    assert [fault.name for fault in known_faults(Symptoms(**facts, where=Where.UNKNOWN, text=error))] == names

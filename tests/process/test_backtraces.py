import json
import re
import shutil
import subprocess
import sys
import time

import pytest

from onnxscope.process.exit_status import exit_status_from
from onnxscope.process.native import macos
from tests.support.downloads import unavailable
from tests.support.failures import CASES, Case
from tests.support.marks import slow_except
from tests.support.models import CRASHING, HEALTHY
from tests.support.processes import ONNXSCOPE, as_json, onnxscope
from tests.support.runtimes import compile_library, python_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="ptrace is Linux's")

CRASHES = [case for case in CASES if case.recorded["status"] == "crash"]
# Each frame as its module and its offset. Frames that gdb makes up from debug information are left out.
GDB = """
bases = {}
for line in open(f"/proc/{gdb.selected_inferior().pid}/maps"):
    bases.setdefault(line.split()[-1], int(line.split("-")[0], 16))
frame = gdb.newest_frame()
while frame:
    if frame.type() == gdb.NORMAL_FRAME and (path := gdb.solib_name(frame.pc())):
        path = __import__("os").path.realpath(path)
        print("FRAME", path.rpartition("/")[2], frame.pc() - bases[path])
    frame = frame.older() if frame.level() < 12 else None
"""
FAULTS = {
    "pool thread": ("pthread_t t; pthread_create(&t, 0, culprit, 0); pthread_join(t, 0);", "*(volatile int *)16 = 1;"),
    "stack overflow": ("culprit(0);", "volatile char room[512]; room[0] = 1; culprit((void *)room); room[1] = 2;"),
    "illegal instruction": ("culprit(0);", "__builtin_trap();"),
    "call to null": ("culprit(0);", "void (*volatile nowhere)(void) = 0; nowhere();"),
    "after a probe": (
        "signal(SIGSEGV, back); if (!sigsetjmp(jump, 1)) *(volatile int *)8 = 1; culprit(0);",
        "abort();",
    ),
}


@pytest.mark.parametrize("case", slow_except(["split-unnamed-outputs"], CRASHES))
def test_each_recorded_crash_has_the_innermost_frames_that_gdb_finds(case, tmp_path):
    if not shutil.which("gdb"):
        unavailable("needs gdb")
    python, model, report = python_of(case.recorded["runtime"]), case.model(tmp_path), tmp_path / "report.zip"
    flags = ("--runtime", python, "--threads", 1, *case.flags(), "--report", report, "--include-inputs")
    outcome = as_json("run", model, *flags, status=1)
    ours = [(frame["module"], frame["offset"]) for frame in outcome["backtrace"] if "onnxruntime" in frame["module"]]
    assert ours
    assert re.fullmatch(rf"{outcome['signal']}-\w{{6}}", outcome["signature"])

    shutil.unpack_archive(report, tmp_path)
    (tmp_path / "frames.py").write_text(GDB)
    repro = [python, "repro.py", model, *tmp_path.glob("inputs.npz")]
    command = ["gdb", "-batch", "-nx", "-ex", "run", "-x", "frames.py", "--args", *repro]
    said = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout
    theirs = [(module, int(offset)) for module, offset in re.findall(r"FRAME (\S*onnxruntime\S*) (\d+)", said)]
    assert len(theirs) >= 4, said
    assert ours[:4] == theirs[:4]


@pytest.mark.parametrize(
    ("fault", "signal", "meaning"),
    [
        ("pool thread", "SIGSEGV", "null pointer"),
        ("stack overflow", "SIGSEGV", "stack overflow"),
        ("illegal instruction", "SIGILL", "illegal instruction"),
        ("call to null", "SIGSEGV", "null pointer"),
        ("after a probe", "SIGABRT", "abort"),
    ],
)
def test_each_kind_of_fault_has_its_meaning_its_function_and_a_steady_signature(tmp_path, fault, signal, meaning):
    start, body = FAULTS[fault]
    headers = "".join(f"#include <{name}.h>\n" for name in ("pthread", "setjmp", "signal", "stdlib"))
    source = f"""{headers} sigjmp_buf jump; void back(int _) {{ siglongjmp(jump, 1); }}
        void *culprit(void *_) {{ {body} return 0; }}
        void *RegisterCustomOps(void *options, void *api) {{ {start} return 0; }}"""
    library = compile_library(tmp_path / "libops.so", source)
    first, second = (as_json("run", HEALTHY, "--custom-ops", library, status=1) for _ in range(2))
    assert (first["signal"], first["fault_meaning"]) == (signal, meaning)
    assert next(frame["hint"] for frame in first["backtrace"] if frame["module"] == "libops.so") == "culprit"
    assert first["signature"] == second["signature"] != ""


def test_a_stripped_library_gives_its_build_id_and_a_hint_and_repeats_are_grouped():
    """On ONNX Runtime 1.32."""
    outcome = as_json("run", CRASHING, status=1)
    assert (outcome["fault_address"], len(outcome["backtrace"][0]["build_id"])) == (8, 40)
    assert "onnxruntime::SkipLayerNormFusion skip_layer_norm_fusion.cc" in onnxscope("run", CRASHING).stdout
    assert [(entry["signature"], entry["repeats"]) for entry in as_json("history")["entries"]] == 2 * [
        (outcome["signature"], 2)
    ]


def test_a_timeout_has_samples_inside_onnxruntime(tmp_path):
    case = Case("loop-never-ends")
    outcome = as_json("run", case.model(tmp_path), *case.flags(), status=1)
    assert (outcome["status"], len(outcome["samples"])) == ("timeout", 3)
    assert all(any("onnxruntime" in frame["module"] for frame in sample) for sample in outcome["samples"])


def test_where_tracing_is_forbidden_the_trial_works_and_says_why_it_has_no_frames(tmp_path, monkeypatch):
    source = """#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n#include <sys/syscall.h>
        __attribute__((constructor)) static void forbid(void) {
            struct sock_filter steps[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
            struct sock_fprog program = {4, steps};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program); }"""
    monkeypatch.setenv("LD_PRELOAD", str(compile_library(tmp_path / "libsandbox.so", source)))
    outcome = json.loads(subprocess.run([*ONNXSCOPE, "run", CRASHING, "--json"], capture_output=True).stdout)
    assert (outcome["signal"], outcome["backtrace"]) == ("SIGSEGV", [])
    assert "forbids" in outcome["why_no_frames"]


def test_the_crash_file_of_macos_is_matched_to_its_worker(tmp_path):
    tracer = macos.Tracer(4242, tmp_path)
    for pid in (4241, 4242):
        body = {
            "pid": pid,
            "exception": {"type": "EXC_BAD_ACCESS", "signal": "SIGSEGV", "subtype": "KERN_INVALID_ADDRESS at 0x8"},
            "faultingThread": 0,
            "threads": [{"triggered": True, "frames": [{"imageIndex": 0, "imageOffset": pid}]}],
            "usedImages": [{"name": "onnxruntime_pybind11_state.so", "uuid": "ab-cd", "base": 4096}],
        }
        (tmp_path / f"Python-{time.time_ns()}.ips").write_text(f'{{"bug_type":"309"}}\n{json.dumps(body)}')
    fault = tracer.fault(exit_status_from(-11))
    assert ([frame.offset for frame in fault.frames], fault.meaning) == ([4242], "null pointer")

"""Providers that no library here has, through a library that wraps a real one and says how each was asked for."""

import sys

import pytest

from onnxscope.worker import c_api
from tests.diagnose.test_snippets import compile_c, headers  # noqa: F401 (a fixture)
from tests.support.models import HEALTHY
from tests.support.processes import as_json
from tests.support.runtimes import compile_library, library_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the libraries in Linux wheels")

WRAPPER = r"""
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <onnxruntime_c_api.h>

static OrtApi api;
static OrtApiBase base;
static char said[200];
static char *names[] = {"NvTensorRTRTXExecutionProvider", "ACLExecutionProvider", "CANNExecutionProvider"};

static OrtStatus *providers(char ***found, int *count) { *found = names; *count = 3; return 0; }
static OrtStatus *create(OrtCANNProviderOptions **out) { *out = (void *)said; return 0; }
static OrtStatus *update(OrtCANNProviderOptions *own, const char *const *keys, const char *const *values, size_t n) {
    sprintf((char *)own, "CANN got %s=%s", keys[0], values[0]);
    return 0;
}
static OrtStatus *append(OrtSessionOptions *options, const OrtCANNProviderOptions *own) {
    return api.CreateStatus(ORT_FAIL, (const char *)own);
}
OrtStatus *OrtSessionOptionsAppendExecutionProvider_ACL(OrtSessionOptions *options, bool fast_math) {
    return api.CreateStatus(ORT_FAIL, fast_math ? "ACL got fast math" : "ACL got exact math");
}
static const OrtApi *get_api(uint32_t version) { return &api; }

const OrtApiBase *OrtGetApiBase(void) {
    const OrtApiBase *(*real)(void) = dlsym(dlopen(REAL, RTLD_NOW | RTLD_DEEPBIND), "OrtGetApiBase");
    api = *real()->GetApi(ORT_API_VERSION);
    api.GetAvailableProviders = providers;
    api.CreateCANNProviderOptions = create;
    api.UpdateCANNProviderOptions = update;
    api.SessionOptionsAppendExecutionProvider_CANN = append;
    base = (OrtApiBase){get_api, real()->GetVersionString};
    return &base;
}
"""


@pytest.fixture(scope="module")
def wrapper(headers, tmp_path_factory):  # noqa: F811
    path = tmp_path_factory.mktemp("wrapper") / "libonnxruntime.so"
    for stem in ("cann", "nv_tensorrt_rtx"):
        compile_library(path.with_name(f"libonnxruntime_providers_{stem}.so"))
    return compile_library(path, WRAPPER, f"-I{headers}", f'-DREAL="{library_of("1.24.4")}"', "-ldl")


@pytest.mark.parametrize(
    ("provider", "option", "words"),
    [
        ("cann", "device_id=3", "CANN got device_id=3"),
        ("acl", "enable_fast_math=true", "ACL got fast math"),
        ("acl", None, "ACL got exact math"),
        ("acl", "bogus=1", "takes only the option enable_fast_math, and not bogus"),
        ("acl", "enable_fast_math=very", "must be a whole number"),
        # The real library's answer to a name that it knows.
        ("tensorrt-rtx", None, "NvTensorRtRtx execution provider is not supported in this build"),
    ],
)
def test_each_is_asked_for_as_the_c_api_has_it(wrapper, provider, option, words):
    flags = ["--provider-option", option] if option else []
    outcome = as_json("run", HEALTHY, "--runtime", wrapper, "--provider", provider, *flags, "--load-only")
    assert (outcome["status"], words in outcome["message"]) == ("provider_unused", True), outcome["message"]


def test_every_function_is_where_the_header_puts_it(headers):  # noqa: F811
    slots = c_api._SLOTS | {name: slot for name, (slot, _) in c_api._LATER_SLOTS.items()}
    lines = [
        f'_Static_assert(offsetof(OrtApi, {name}) == {slot} * sizeof(void *), "");' for name, slot in slots.items()
    ]
    compile_c("\n".join(["#include <stddef.h>", "#include <onnxruntime_c_api.h>", *lines]), headers, "-fsyntax-only")

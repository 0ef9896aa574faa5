"""Which of NVIDIA's products a set of missing libraries stands for, by their names on Linux and on Windows."""

import re
from collections.abc import Sequence

from onnxscope.base.records import Record

_DRIVER = re.compile(r"libcuda\.so|libnvidia-ml\.so|nvcuda\.dll|nvml\.dll")
_VERSION = r"(?:\.so\.|(?:64)?_)(\d\d?)"
# For each product, the libraries that carry its major version, and those that have versions of their own.
_PRODUCTS = {
    "CUDA": ("cudart|cublasLt|cublas", "curand|cufft|cusparse|nvrtc|nvJitLink"),
    "cuDNN": ("cudnn", "cudnn"),
    "TensorRT": ("nvinfer|nvonnxparser", "nvinfer|nvonnxparser"),
}


class Needs(Record):
    """What has to be installed."""

    driver: bool
    products: dict[str, str]
    """Each with its major version, or nothing where the names do not tell it."""

    @property
    def titles(self) -> list[str]:
        return [f"{name} {version}".strip() for name, version in self.products.items()]

    @property
    def pip_can_help(self) -> bool:
        """Whether the extras of onnxruntime-gpu bring any of it."""
        return "CUDA" in self.products or "cuDNN" in self.products


def needs_of(missing: Sequence[str]) -> Needs:
    names = [name.removeprefix("lib") for name in missing]
    products = {}
    for product, (versioned, others) in _PRODUCTS.items():
        if any(re.match(f"{versioned}|{others}", name) for name in names):
            versions = (re.match(f"(?:{versioned}){_VERSION}", name) for name in names)
            products[product] = next((match[1] for match in versions if match), "")
    return Needs(any(map(_DRIVER.match, missing)), products)

"""Writes the sample models in `resources`."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

SAMPLES = Path(__file__).resolve().parents[1] / "resources" / "samples"

HEALTHY = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "onnxscope", doc_string: "An untrained image classifier.">
classifier (float[batch, 3, 64, 64] image) => (float[batch, 10] probabilities) {
    ["/stem/Conv"] stem = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (image, stem_weight, stem_bias)
    ["/stem/Relu"] features = Relu (stem)
    ["/block/Conv"] mixed = Conv <pads = [1, 1, 1, 1]> (features, block_weight, block_bias)
    ["/block/Add"] summed = Add (mixed, features)
    ["/block/Relu"] block = Relu (summed)
    ["/head/Pool"] pooled = GlobalAveragePool (block)
    ["/head/Flatten"] flat = Flatten (pooled)
    ["/head/Gemm"] logits = Gemm (flat, head_weight, head_bias)
    ["/head/Softmax"] probabilities = Softmax (logits)
}
"""
HEALTHY_WEIGHTS = {
    "stem_weight": (16, 3, 3, 3),
    "stem_bias": (16,),
    "block_weight": (16, 16, 3, 3),
    "block_bias": (16,),
    "head_weight": (16, 10),
    "head_bias": (10,),
}

# The empty name in place of the bias is valid ONNX. SkipLayerNormFusion dies on it in ONNX Runtime 1.15 to 1.32.
CRASHING = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "onnxscope", doc_string: "A layer norm without a bias.">
block (float[1, 16, 32] hidden) => (float[1, 16, 32] normalized) {
    ["/mlp/MatMul"] projected = MatMul (hidden, mlp_weight)
    ["/mlp/Relu"] activated = Relu (projected)
    ["/residual/Add"] summed = Add (activated, hidden)
    ["/norm/LayerNormalization"] normalized = LayerNormalization (summed, norm_scale, "")
}
"""
CRASHING_WEIGHTS = {"mlp_weight": (32, 32), "norm_scale": (32,)}


# What each provider is probed with: operators that all of them have, in versions that ONNX Runtime 1.8 takes.
PROBE = """
<ir_version: 7, opset_import: ["" : 13], producer_name: "onnxscope">
probe (float[1, 2, 8, 8] x) => (float[1, 4, 6, 6] y) {
    convolved = Conv (x, weight)
    y = Relu (convolved)
}
"""


def write(name: str, text: str, weights: dict[str, tuple[int, ...]]) -> None:
    model, random = onnx.parser.parse_model(text), np.random.RandomState(0)
    for weight, shape in weights.items():
        values = random.normal(0, 0.15, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, weight))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, SAMPLES / name)


if __name__ == "__main__":
    write("../probe.onnx", PROBE, {"weight": (4, 2, 3, 3)})
    write("healthy.onnx", HEALTHY, HEALTHY_WEIGHTS)
    write("crashes-on-load.onnx", CRASHING, CRASHING_WEIGHTS)

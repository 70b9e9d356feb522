"""Checks a quantized model against its source with onnx.checker and numpy.

Usage: check_quantized.py SOURCE QUANTIZED KIND. Prints the names of the quantized weights as JSON.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper


def graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def constants(model: onnx.ModelProto) -> dict[str, NDArray[Any]]:
    found = {}
    for graph in graphs(model.graph):
        found.update({tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer})
        for node in graph.node:
            if node.op_type == "Constant":
                found[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
    return found


def formula(weights: NDArray[Any], kind: str) -> list[tuple[str, NDArray[Any]]]:
    """Each operator that widens the weights, last first, with its constant operand."""
    if kind == "weights-f16":
        return [("Cast", weights.astype(np.float16))]
    zero = np.float32(0)
    scale = (max(zero, weights.max()) - min(zero, weights.min())) / np.float32(255) or np.float32(1)
    zero_point = np.rint(np.clip(-weights.min() / scale, 0, 255))
    stored = (np.rint(weights / scale) + zero_point).clip(0, 255).astype(np.uint8)
    return [("Mul", np.asarray(scale)), ("Sub", np.asarray(zero_point)), ("Cast", stored)]


def main(source_path: str, quantized_path: str, kind: str) -> None:
    source, quantized = onnx.load(source_path), onnx.load(quantized_path)
    # Shape inference knows nothing of the earliest Cast.
    onnx.checker.check_model(quantized_path, full_check=source.opset_import[0].version >= 6)
    assert (quantized.ir_version, quantized.opset_import) == (source.ir_version, source.opset_import)
    before, after = constants(source), constants(quantized)
    makers = {name: node for graph in graphs(quantized.graph) for node in graph.node for name in node.output}
    for name, weights in before.items():
        if name in after:
            np.testing.assert_array_equal(after[name], weights, err_msg=name, strict=True)
            continue
        value = name
        for operator, operand in formula(weights, kind):
            node = makers[value]
            assert node.op_type == operator, name
            np.testing.assert_array_equal(after[node.input[-1]], operand, err_msg=name, strict=True)
            value = node.input[0]
    print(json.dumps(sorted(before.keys() - after.keys())))


if __name__ == "__main__":
    main(*sys.argv[1:])

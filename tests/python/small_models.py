"""Writes small .tflite files, with their ONNX twins, into the folder that it is given."""

import sys
from pathlib import Path
from typing import Any, TypeVar

import flatbuffers
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

OPERATOR, TYPE = schema.BuiltinOperator, schema.TensorType
Made = TypeVar("Made")
RNG = np.random.default_rng(0)


def made(kind: type[Made], **fields: object) -> Made:
    value = kind()
    vars(value).update(fields)
    return value


class Model:
    """Each graph is one operator, whose last tensor is its output."""

    def __init__(self) -> None:
        self.model = made(schema.ModelT, version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])

    def tensor(
        self,
        name: str,
        shape: list[int],
        dtype: int = TYPE.FLOAT32,
        scale: tuple[float, int] | None = None,
        data: NDArray[Any] | None = None,
    ) -> schema.TensorT:
        tensor = made(schema.TensorT, name=name, shape=[abs(size) for size in shape], shapeSignature=shape, type=dtype)
        if scale:
            tensor.quantization = made(schema.QuantizationParametersT, scale=[scale[0]], zeroPoint=[scale[1]])
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(made(schema.BufferT, data=np.frombuffer(data.tobytes(), np.uint8)))
        return tensor

    def graph(self, code: int, tensors: list[Any], reads: list[int], **options: object) -> "Model":
        last, index = len(tensors) - 1, len(self.model.operatorCodes)
        self.model.operatorCodes.append(
            made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        operator = made(schema.OperatorT, opcodeIndex=index, inputs=reads, outputs=[last], **options)
        self.model.subgraphs.append(
            made(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[last], operators=[operator])
        )
        return self

    def save(self, path: Path) -> None:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())


def twin(path: Path, operator: str, shapes: list[list[Any]], weights: NDArray[Any]) -> None:
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in zip("xy", shapes, strict=True)
    )
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "w"], ["y"])], "twin", [x], [y], [numpy_helper.from_array(weights, "w")]
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def convolution(stem: Path, height: int, width: int, channels: int) -> None:
    weights, model = RNG.standard_normal((channels, 3, 1, 1), np.float32), Model()
    tensors = [
        model.tensor("image", [-1, height, width, 3]),
        model.tensor("w", [channels, 1, 1, 3], data=weights),
        model.tensor("b", [channels], data=np.zeros(channels, np.float32)),
        model.tensor("map", [-1, height, width, channels]),
    ]
    options = {
        "builtinOptionsType": schema.BuiltinOptions.Conv2DOptions,
        "builtinOptions": made(schema.Conv2DOptionsT, strideW=1, strideH=1),
    }
    model.graph(OPERATOR.CONV_2D, tensors, [0, 1, 2], **options).save(stem.with_suffix(".tflite"))
    twin(stem.with_suffix(".onnx"), "Conv", [["batch", 3, height, width], ["batch", channels, height, width]], weights)


def main(folder: Path) -> None:
    convolution(folder / "conv", 6, 10, 5)
    convolution(folder / "cube", 3, 3, 3)

    # y = x + x, in int8 with zero points far from 0.
    model = Model()
    tensors = [model.tensor("x", [1, 4], TYPE.INT8, (0.02, -100)), model.tensor("y", [1, 4], TYPE.INT8, (0.05, -60))]
    model.graph(OPERATOR.ADD, tensors, [0, 0]).save(folder / "int8.tflite")
    twin(folder / "int8.onnx", "Mul", [[1, 4], [1, 4]], np.array(2, np.float32))

    # No GPU takes this operator.
    model = Model()
    model.graph(OPERATOR.ATAN2, [model.tensor(name, [1, 4]) for name in "xy"], [0, 0]).save(folder / "atan2.tflite")

    model = Model()
    model.model.signatureDefs = []
    for index, (key, code) in enumerate([("double", OPERATOR.ADD), ("square", OPERATOR.MUL)]):
        model.graph(code, [model.tensor(f"{key}_{name}:0", [1, 4]) for name in "xy"], [0, 0])
        x, y = (made(schema.TensorMapT, name=name, tensorIndex=at) for at, name in enumerate("xy"))
        model.model.signatureDefs.append(
            made(schema.SignatureDefT, signatureKey=key, subgraphIndex=index, inputs=[x], outputs=[y])
        )
    model.save(folder / "two.tflite")

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "conv.ort")
    onnxruntime.InferenceSession(folder / "conv.onnx", options)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

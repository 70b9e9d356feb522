"""Quantizes one model with ONNX Runtime's own quantizer. benchctl runs it in a folder that holds request.json."""

import heapq
import json
import logging
import sys
from collections.abc import Callable, Iterator, MutableSequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import GraphProto, ModelProto, NodeProto, TensorProto
from onnxruntime import quantization
from onnxruntime.quantization.onnx_model import ONNXModel

WEIGHTED = {"Conv", "ConvTranspose", "Gather", "Gemm", "GRU", "LSTM", "MatMul"}
KINDS = {"f": "float", "i": "int", "u": "uint"}
# ONNX Runtime folds these into nodes with new names, which `keep` would then miss.
RENAMING = ["MatMulAddFusion", "GemmSumFusion", "GemmTransposeFusion", "MatMul_BatchNormalization_Fusion"]
# The first operator set whose QuantizeLinear has a scale for each channel.
OPSET_OF_CHANNELS = 13
# MatMulNBits then computes in int8, and not in floats.
INT8_COMPUTE = 4


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs(inner)


def nodes(model: ModelProto) -> list[NodeProto]:
    return [node for graph in graphs(model.graph) for node in graph.node]


def stored(model: ModelProto) -> dict[str, TensorProto]:
    return {tensor.name: tensor for graph in graphs(model.graph) for tensor in graph.initializer}


def remove(items: MutableSequence[Any], is_unwanted: Callable[[Any], bool]) -> None:
    for index in reversed(range(len(items))):
        if is_unwanted(items[index]):
            del items[index]


def prepare(model: ModelProto) -> None:
    """The quantizer knows nodes only by name, and weights only as initializers that are no inputs."""
    model.ir_version = max(model.ir_version, 4)
    for graph in graphs(model.graph):
        outputs = {value.name for value in graph.output}
        for node in graph.node:
            node.name = node.name or next(iter(node.output), "")
            is_weight = node.op_type == "Constant" and node.attribute[0].t.data_type == TensorProto.FLOAT
            if is_weight and node.output[0] not in outputs:
                graph.initializer.append(node.attribute[0].t)
                graph.initializer[-1].name = node.output[0]
    held = stored(model)
    for graph in graphs(model.graph):
        own = {tensor.name for tensor in graph.initializer}
        remove(graph.node, lambda node, own=own: not own.isdisjoint(node.output))  # type: ignore[misc]
    remove(model.graph.input, lambda value: value.name in held)


def reads(node: NodeProto) -> set[str]:
    inner = (graph for subgraph in subgraphs(node) for graph in graphs(subgraph))
    return set(node.input).union(
        *({value.name for value in graph.output}.union(*(n.input for n in graph.node)) for graph in inner)
    )


def tidy(graph: GraphProto) -> None:
    """Drops the nodes and weights that nothing uses, and puts each node after those that feed it."""
    maker = {name: index for index, node in enumerate(graph.node) for name in node.output if name}
    used, needs = {value.name for value in graph.output}, dict[int, set[int]]()
    waiting = [maker[name] for name in used if name in maker]
    while waiting:
        if (index := waiting.pop()) not in needs:
            for inner in subgraphs(graph.node[index]):
                tidy(inner)
            names = reads(graph.node[index])
            used |= names
            needs[index] = {maker[name] for name in names if name in maker} - {index}
            waiting += needs[index]
    users = dict[int, list[int]]()
    for index, needed in needs.items():
        for other in needed:
            users.setdefault(other, []).append(index)
    ready, order = sorted(index for index, needed in needs.items() if not needed), []
    while ready:
        order.append(index := heapq.heappop(ready))
        for user in users.get(index, []):
            needs[user].remove(index)
            if not needs[user]:
                heapq.heappush(ready, user)
    ordered = [graph.node[index] for index in order]
    del graph.node[:]
    graph.node.extend(ordered)
    remove(graph.initializer, lambda tensor: tensor.name not in used)
    del graph.value_info[:]


def other_lookups(model: ModelProto) -> list[str]:
    """The Gather nodes that read anything but a table of floats."""
    tables = {name for name, one in stored(model).items() if one.data_type == TensorProto.FLOAT and len(one.dims) == 2}
    return [node.name for node in nodes(model) if node.op_type == "Gather" and node.input[0] not in tables]


def excluded(model: ModelProto, keep: list[str]) -> list[str]:
    # The quantizer turns a Gemm into a MatMul of this name.
    return keep + [f"{name}_MatMul" for name in keep] + other_lookups(model)


def dynamic(model: ModelProto, keep: list[str], operators: list[str] | None = None) -> ModelProto:
    quantization.quantize_dynamic(
        model,
        "dynamic.onnx",
        op_types_to_quantize=operators,
        per_channel=True,
        nodes_to_exclude=excluded(model, keep),
        use_external_data_format=True,
        extra_options={"EnableSubgraph": True, "DefaultTensorType": TensorProto.FLOAT},
    )
    return onnx.load("dynamic.onnx")


def blocks(model: ModelProto, keep: list[str], bits: int, size: int) -> ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    # It has tables of four bits alone.
    if bits == 8:
        model = dynamic(model, keep, ["Gather"])
    ONNXModel(model).replace_gemm_with_matmul()
    versions = {opset.domain: opset.version for opset in model.opset_import}
    quantizer = MatMulNBitsQuantizer(
        model,
        bits=bits,
        block_size=size,
        accuracy_level=INT8_COMPUTE,
        nodes_to_exclude=excluded(model, keep),
        op_types_to_quantize=("MatMul", "Gather") if bits == 4 else ("MatMul",),
    )
    quantizer.process()
    # It raises the operator set without converting any node, though its own nodes do not need that.
    for opset in model.opset_import:
        opset.version = versions.get(opset.domain, opset.version)
    return model


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Reads benchctl's tensor files."""

    def __init__(self, files: list[str], model: ModelProto) -> None:
        self.files = iter(files)
        to_numpy = onnx.helper.tensor_dtype_to_np_dtype
        self.types = {value.name: to_numpy(value.type.tensor_type.elem_type) for value in model.graph.input}

    def get_next(self) -> dict[str, Any] | None:
        if (path := next(self.files, None)) is None:
            return None
        feed = {}
        with open(path, "rb") as file:
            for tensor in json.loads(file.readline()):
                name = tensor["dtype"]
                dtype = np.dtype(KINDS[name[0]] + name[1:] if name[0] in KINDS else name)
                values = np.frombuffer(file.read(int(np.prod(tensor["shape"])) * dtype.itemsize), dtype)
                feed[tensor["name"]] = values.reshape(tensor["shape"]).astype(self.types[tensor["name"]])
        return feed


def folded(model: ModelProto) -> ModelProto:
    """With constants computed, and each batch normalisation inside its convolution. No processor changes these steps."""
    if max(one.version for one in model.opset_import if one.domain in ("", "ai.onnx")) < OPSET_OF_CHANNELS:
        model = onnx.version_converter.convert_version(model, OPSET_OF_CHANNELS)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = "folded.onnx"
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=RENAMING
    )
    result = onnx.load("folded.onnx")
    domains = {node.domain for node in nodes(result)} | {""}
    remove(result.opset_import, lambda opset: opset.domain not in domains)
    prepare(result)
    return result


def static(model: ModelProto, keep: list[str], calibration: list[str]) -> ModelProto:
    model = folded(model)
    weights = stored(model)
    # Attention's masks and scores have ranges that eight bits cannot hold.
    has_attention = any(node.op_type == "MatMul" and weights.keys().isdisjoint(node.input) for node in nodes(model))
    # A node with no weights goes with those that feed it, so that a kept node's result stays a float.
    left, narrow = set(excluded(model, keep)), set[str]()
    for node in model.graph.node:
        is_weighted = node.op_type in WEIGHTED and not weights.keys().isdisjoint(node.input)
        follows = not has_attention and all(name in narrow or name in weights for name in node.input[:2])
        if node.name not in left and (is_weighted or follows):
            narrow.update(node.output)
        else:
            left.add(node.name)
    quantization.quantize_static(
        model,
        "static.onnx",
        Reader(calibration, model),
        # With signed ones, ONNX Runtime on x86 leaves each node beside a residual connection in floats.
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        nodes_to_exclude=sorted(left),
        use_external_data_format=True,
    )
    return onnx.load("static.onnx")


def half(model: ModelProto, keep: list[str]) -> ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    # It confuses values of one name, as a merged decoder and its two branches have.
    seen = set[str]()
    for number, graph in enumerate(graphs(model.graph)):
        own = {tensor.name for tensor in graph.initializer}.union(*(node.output for node in graph.node)) - {""}
        renamed = {name: f"{name}_{number}" for name in own & seen}
        seen |= own
        for inner in graphs(graph):
            for value in [*inner.initializer, *inner.output, *inner.value_info]:
                value.name = renamed.get(value.name, value.name)
            for node in inner.node:
                node.input[:] = [renamed.get(name, name) for name in node.input]
                node.output[:] = [renamed.get(name, name) for name in node.output]
    result: ModelProto = convert_float_to_float16(model, keep_io_types=True, node_block_list=keep)
    return result


def main() -> None:
    request = json.loads(Path("request.json").read_text(encoding="utf-8"))
    logging.disable(logging.WARNING)
    model, keep = onnx.load(request["source"]), request["keep"]
    prepare(model)
    recipes: dict[str, Callable[[], ModelProto]] = {
        "int8-dynamic": lambda: dynamic(model, keep),
        "int8-static": lambda: static(model, keep, request["calibration"]),
        "int8-blocks": lambda: blocks(model, keep, bits=8, size=128),
        "int4-blocks": lambda: blocks(model, keep, bits=4, size=32),
        "fp16": lambda: half(model, keep),
    }
    result = recipes[request["to"]]()
    tidy(result.graph)
    onnx.save(result, request["output"], save_as_external_data=True, location="output.data")


if __name__ == "__main__":
    try:
        main()
    except Exception as error:  # noqa: BLE001
        sys.exit(f"{type(error).__name__}: {error}")

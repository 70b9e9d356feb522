"""What the benchmarks share: small models with known costs, and the release build of benchctl."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# For the peers that load ONNX Runtime, which can send telemetry as it does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parent.parent
BENCHCTL = os.environ.get("BENCHCTL", str(ROOT / "target" / "release" / "benchctl"))


def save(path: Path, graph: onnx.GraphProto) -> Path:
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def one_add(path: Path) -> Path:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    return save(path, helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "add", [x], [y]))


def matmul_chain(path: Path, layers: int, width: int = 256, rows: int = 16) -> Path:
    """Each layer costs the same, so two chains differ by the ratio of their layers. 20 layers weigh 5 MB."""
    rng = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array((rng.standard_normal((width, width)) / np.sqrt(width)).astype(np.float32), f"w{i}")
        for i in range(layers)
    ]
    names = ["x", *(f"h{i}" for i in range(layers - 1)), "y"]
    nodes = [helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(layers)]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, width]) for name in "xy")
    return save(path, helper.make_graph(nodes, "chain", [x], [y], weights))


def benchctl(*arguments: str | Path) -> dict[str, Any]:
    """The first result of a command that measures."""
    done = subprocess.run([BENCHCTL, "--json", *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode == 2:
        raise SystemExit(done.stderr + done.stdout)
    result: dict[str, Any] = json.loads(done.stdout)["results"][0]
    return result

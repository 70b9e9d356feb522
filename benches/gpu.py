"""The figures behind shares, findings and frame modes, on the default GPU. Run it on an otherwise idle machine:

cargo build --release && scripts/software-gpu.sh scripts/python.sh benches/gpu.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from harness import ROOT, benchctl, matmul_chain, save
from onnx import TensorProto, helper, numpy_helper

BOTH = 'backends = ["cpu", "webgpu"]'
GPU = 'backends = ["webgpu"]'


def add(path: Path, size: int) -> None:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [size]) for name in "xy")
    one = numpy_helper.from_array(np.ones(1, np.float32), "one")
    save(path, helper.make_graph([helper.make_node("Add", ["x", "one"], ["y"])], "add", [x], [y], [one]))


def summed(path: Path, layers: int) -> None:
    """Much compute, and one number out."""
    graph = onnx.load(matmul_chain(path, layers, rows=64)).graph
    graph.node.append(helper.make_node("ReduceSum", ["y"], ["sum"], keepdims=0))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("sum", TensorProto.FLOAT, []))
    save(path, graph)


def run(folder: Path, top: str, *variants: str) -> list[dict[str, Any]]:
    files = "\n".join(f'{name} = "{name}.onnx"' for name in variants)
    plan = folder / "plan.toml"
    plan.write_text(f"""{top}
        [protocol]
        time_limit = "15s"
        [models.m]
        baseline = "{variants[0]}"
        [models.m.variants]
        {files}
    """)
    arms: list[dict[str, Any]] = benchctl("run", plan, "--no-record")["arms"]
    return arms


def show(title: str, arm: dict[str, Any], *keys: str) -> None:
    figures = json.loads(
        json.dumps({key: arm.get(key) for key in keys}), parse_float=lambda text: round(float(text), 4)
    )
    print(f"{title}: {arm['name']} {figures} {[finding['code'] for finding in arm['findings']]}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        summed(folder / "heavy.onnx", 12)
        add(folder / "wide.onnx", 1 << 22)
        add(folder / "narrower.onnx", 1 << 20)
        add(folder / "tiny.onnx", 4)
        shutil.copy(matmul_chain(folder / "light.onnx", 1, rows=64), folder / "copy.onnx")
        shutil.copy(folder / "heavy.onnx", folder / "third.onnx")
        matmul_chain(folder / "slow.onnx", 40, rows=1024)

        show("much compute, one number out", run(folder, GPU, "heavy")[0], "shares")
        show("one Add over 4 MB", run(folder, GPU, "narrower")[0], "shares")
        show("one Add over 16 MB", run(folder, GPU, "wide")[0], "shares")
        show("one Add over 16 bytes", run(folder, BOTH, "tiny")[1], "time")
        for arm in run(folder, GPU, "light", "copy", "third")[1:]:
            show("identical arms beside a heavy one", arm, "verdict", "time")
        show("several frames on the GPU", run(folder, f"{GPU}\nframes.fps = 60", "heavy")[0], "frames")
        show("several frames on the CPU", run(folder, "frames.fps = 60", "slow")[0], "frames")
    for plan in sorted((ROOT / "bench-plans").glob("kernel*.toml")):
        for arm in benchctl("run", plan, "--no-record")["arms"]:
            show(plan.stem, arm, "shares")


if __name__ == "__main__":
    main()

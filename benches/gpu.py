"""The figures behind shares, findings and frame modes, on the default GPU. Run it on an otherwise idle machine:

cargo build --release && scripts/software-gpu.sh scripts/python.sh benches/gpu.py [shares]
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from harness import ROOT, benchctl, matmul_chain, save
from onnx import TensorProto, helper, numpy_helper

BOTH = 'backends = ["cpu", "webgpu"]'
GPU = 'backends = ["webgpu"]'
PHASES = ["upload", "compute", "readback", "remainder"]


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


def show_shares(title: str, arm: dict[str, Any]) -> None:
    """One row of a Markdown table. An arm whose phases miss an ordinary pass has a remainder, but no shares."""
    findings = {finding["code"]: finding for finding in arm["findings"]}
    figures = arm.get("shares") or findings.get("shares-do-not-add-up", {})
    cells = [f"{figures[key]:.1%}" if key in figures else "none" for key in PHASES]
    print(f"| {title} | {' | '.join(cells)} | {', '.join(f'`{code}`' for code in findings)} |", flush=True)


def shares(folder: Path) -> None:
    add(folder / "narrower.onnx", 1 << 20)
    add(folder / "wide.onnx", 1 << 22)
    print(f"| Case | {' | '.join(key.title() for key in PHASES)} | Findings |\n{'|---' * (len(PHASES) + 2)}|")
    for title, variant in [
        ("12 MatMuls, one number out", "heavy"),
        ("one Add over 4 MB", "narrower"),
        ("one Add over 16 MB", "wide"),
    ]:
        show_shares(title, run(folder, GPU, variant)[0])
    for plan in sorted((ROOT / "bench-plans").glob("kernel*.toml")):
        for arm in benchctl("run", plan, "--no-record")["arms"]:
            show_shares(f"the shipped kernel `{arm['name']}`", arm)


def verdicts_and_frames(folder: Path) -> None:
    add(folder / "tiny.onnx", 4)
    shutil.copy(matmul_chain(folder / "light.onnx", 1, rows=64), folder / "copy.onnx")
    shutil.copy(folder / "heavy.onnx", folder / "third.onnx")
    matmul_chain(folder / "slow.onnx", 40, rows=1024)

    show("one Add over 16 bytes", run(folder, BOTH, "tiny")[1], "time")
    for arm in run(folder, GPU, "light", "copy", "third")[1:]:
        show("identical arms beside a heavy one", arm, "verdict", "time")
    show("several frames on the GPU", run(folder, f"{GPU}\nframes.fps = 60", "heavy")[0], "frames")
    show("several frames on the CPU", run(folder, "frames.fps = 60", "slow")[0], "frames")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        summed(folder / "heavy.onnx", 12)
        shares(folder)
        if sys.argv[1:] != ["shares"]:
            verdicts_and_frames(folder)


if __name__ == "__main__":
    main()

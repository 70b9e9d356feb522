"""Exports one small network as .pte and as ONNX, and compares the two through the plugin. It needs the built plugin, and
the packages executorch and onnxscript, which bring PyTorch: 5 GB, too much for CI. Run it from the repository's root:

python plugins/executorch/check.py target/release/benchctl
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn

torch.manual_seed(0)
layers = [nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 22 * 30, 10)]
network, example = nn.Sequential(*layers).eval(), (torch.randn(1, 3, 48, 64),)
with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder) / name for name in ("twin.onnx", "xnnpack.pte", "plain.pte")]
    torch.onnx.export(network, example, files[0], external_data=False)
    for file, partitioner in zip(files[1:], ([XnnpackPartitioner()], []), strict=True):
        lowered = to_edge_transform_and_lower(torch.export.export(network, example), partitioner=partitioner)
        file.write_bytes(lowered.to_executorch().buffer)
    benchctl = [sys.argv[1], "--root", "."]
    subprocess.run([*benchctl, "plugin", "check", "executorch", files[1]], check=True)
    agree = ["--inputs", "random", "--require", "max_abs_diff_max=1e-4"]
    subprocess.run([*benchctl, "compare", *files, *agree], check=True)

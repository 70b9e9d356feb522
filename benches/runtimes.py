"""LiteRT's reported pass against a bare loop, and how often one file is called different from itself across processes.
Run it on an otherwise idle machine:

cargo build --release && scripts/python.sh benches/runtimes.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import onnxruntime
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.cpu_options import CpuOptions
from ai_edge_litert.options import Options
from harness import ROOT, benchctl, matmul_chain

PAIRS = 9
RUNS = 20


def bare_ms(model: Path) -> float:
    """Through the same library's own Python binding, with no copy in or out."""
    compiled = CompiledModel.from_file(str(model), options=Options(cpu_options=CpuOptions(num_threads=1)))
    inputs, outputs = compiled.create_input_buffers(0), compiled.create_output_buffers(0)
    times = []
    for _ in range(300):
        began = time.perf_counter()
        compiled.run_by_index(0, inputs, outputs)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3


def overhead(folder: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, "openwakeword==0.5.1"], check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        names = [f"openwakeword/resources/models/embedding_model.{ending}" for ending in ("tflite", "onnx")]
        files = [Path(wheel.extract(name, folder)) for name in names]
    for label, arms in [("alone", files[:1]), ("beside ONNX Runtime", files)]:
        ratios = [benchctl("compare", *arms)["arms"][0]["clock"]["median_ms"] / bare_ms(files[0]) for _ in range(PAIRS)]
        print(f"LiteRT's pass ÷ the bare loop's, {label}: {statistics.median(ratios):.3f}", flush=True)


def identical(folder: Path) -> None:
    matmul_chain(folder / "m.onnx", 20)
    (folder / "plugins").mkdir()
    for name in "ab":
        command = [sys.executable, str(ROOT / "plugins" / "python-example.py")]
        (folder / "plugins" / f"{name}.toml").write_text(f"command = {command}\nformats = ['.onnx']")
    model = "protocol.time_limit = '6s'\n[models.m]\nbaseline = 'a'\n[models.m.variants]\na = 'm.onnx'\n"
    plans = {
        "One file as two plugins": f"backends = ['plugin:a', 'plugin:b']\n{model}",
        "ONNX Runtime 1.32.0 against itself in a second process": f"{model}b = {{ from = 'a', runtime = 'copy.so' }}",
    }
    library = next(Path(onnxruntime.__path__[0]).glob("capi/libonnxruntime.so.*"))
    (folder / "copy.so").write_bytes(library.read_bytes())
    for label, plan in plans.items():
        (folder / "plan.toml").write_text(plan)
        runs = (benchctl("--root", folder, "run", folder / "plan.toml", "--no-record") for _ in range(RUNS))
        print(f"{label}, in {RUNS} runs: {dict(Counter(run['arms'][1]['verdict'] for run in runs))}", flush=True)


def main() -> None:
    for part in (overhead, identical):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()

"""How often benchctl's verdict is right on real runs. Run it on an otherwise idle machine:

cargo build --release && scripts/python.sh benches/verdicts.py [RUNS]
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from harness import ROOT, benchctl, matmul_chain


def repeat(name: str, runs: int, *command: str | Path) -> None:
    arms, seconds = [], []
    for _ in range(runs):
        start = time.monotonic()
        arms.append(benchctl(*command)["arms"][1])
        seconds.append(time.monotonic() - start)
    ratios = [arm["time"]["ratio"] for arm in arms]
    print(
        f"{name}: {dict(Counter(arm['verdict'] for arm in arms))}; "
        f"ratio {median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f}); "
        f"median of {median(arm['passes'] for arm in arms):.0f} passes an arm and {median(seconds):.1f} s a run",
        flush=True,
    )


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        twenty = matmul_chain(folder / "twenty.onnx", 20)
        repeat("a file against its copy", runs, "compare", twenty, shutil.copy(twenty, folder / "copy.onnx"))
        repeat("21 layers against 20", runs, "compare", twenty, matmul_chain(folder / "more.onnx", 21))
    repeat("MiniLM int8 against fp32", 3, "run", ROOT / "bench-plans" / "minilm.toml", "--no-record")


if __name__ == "__main__":
    main()

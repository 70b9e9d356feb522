"""How often a close limit is decided rightly, and where a slow model's wait goes. Run it on an otherwise idle machine:

cargo build --release && scripts/python.sh benches/deciding.py [limits | whisper]
"""

import csv
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import ROOT, benchctl, matmul_chain

RUNS = 20
DISTANCE = 0.04


def limits(folder: Path) -> None:
    """The limit lies above the true ratio in every other run, and below it in the rest."""
    models = [matmul_chain(folder / f"{layers}.onnx", layers) for layers in (20, 12)]
    truth = benchctl("compare", *models, "--precision", "0.004")["arms"][1]["time"]
    print(f"The true ratio, from a long run: {truth}", flush=True)
    seen: Counter[str] = Counter()
    for run in range(RUNS):
        is_above = run % 2 == 0
        limit = truth["ratio"] * (1 + DISTANCE if is_above else 1 - DISTANCE)
        check = benchctl("compare", *models, "--require", f"time_max={limit}")["arms"][1]["requirements"][0]
        seen["open" if not check["decided"] else "right" if check["holds"] == is_above else "wrong"] += 1
    print(f"A limit {DISTANCE:.0%} from it, in {RUNS} runs: {dict(seen)}")


def whisper(folder: Path) -> None:
    plan = (ROOT / "bench-plans" / "whisper.toml").read_text()
    clip = (ROOT / "bench-plans" / "inputs" / "clips" / "1.wav").as_posix()
    (folder / "plan.toml").write_text(plan.replace("inputs/clips", clip))
    began = time.monotonic()
    result = benchctl("--root", folder, "run", folder / "plan.toml")
    wait = time.monotonic() - began
    with (folder / "reports" / "runs" / result["run"] / "samples.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["phase"] == "timed"]
    timed = sum(float(row["ns_per_pass"]) * int(row["passes"]) for row in rows) / 1e9
    arm, replicates = result["arms"][1], result["protocol"]["replicates"]
    print(
        f"Whisper: {wait:.0f} s, {timed / wait:.0%} of it timed; {replicates} replicates, {arm['verdict']} {arm['time']}"
    )


def main() -> None:
    for part in (limits, whisper):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()

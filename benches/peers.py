"""benchctl beside its peers, on the same models in one sitting. It needs hyperfine, and an otherwise idle machine.

cargo build --release
scripts/python.sh -m pip install --requirement benches/requirements.txt
scripts/python.sh benches/peers.py [--runs 100] [--peer-runs 100] [floor] [wait] [minilm] [scale] [verdicts] [overloaded]
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from harness import BENCHCTL, ROOT, benchctl, matmul_chain, one_add
from tools import TOOLS, Model, bare_command, bare_ms, dims, onnxruntime_test_ms, polygraphy_ms

MINILM_PLAN = ROOT / "bench-plans" / "minilm.toml"
PAIRS = 21
PARTS = ["floor", "wait", "minilm", "scale", "verdicts", "overloaded"]


def come_and_go() -> None:
    """Works through 32 MB for up to two seconds, rests for as long, and so on."""
    turns, data = random.Random(0), np.ones(4_000_000)
    while True:
        end = time.monotonic() + turns.uniform(0.1, 2)
        while time.monotonic() < end:
            np.sqrt(data, out=data)
        time.sleep(turns.uniform(0.1, 2))


def never_rest() -> None:
    data = np.ones(4_000_000)
    while True:
        np.sqrt(data, out=data)


@contextlib.contextmanager
def machine(state: str) -> Iterator[None]:
    on_each_core = {"quiet": [], "loaded": [come_and_go], "overloaded": [never_rest, come_and_go, come_and_go]}[state]
    workers = [multiprocessing.Process(target=work, daemon=True) for work in on_each_core * (os.cpu_count() or 1)]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()


def verdicts(title: str, a: Model, b: Model, runs: int, peer_runs: int) -> None:
    """The tools take turns, so that each meets the same hours of the machine."""
    counts = {name: Counter[str]() for name in TOOLS}
    seconds: dict[str, list[float]] = {name: [] for name in TOOLS}
    passes = []
    for run in range(runs):
        for name, tool in TOOLS.items():
            if name == "benchctl" or run < peer_runs:
                start = time.monotonic()
                answer = tool(a, b)
                seconds[name].append(time.monotonic() - start)
                counts[name][answer.verdict] += 1
                passes += [answer.passes] if answer.passes else []
    print(f"{title}; benchctl's median is {median(passes):.0f} passes an arm")
    for name in filter(seconds.get, TOOLS):
        print(f"  {name:17}{median(seconds[name]):5.1f} s  {dict(counts[name].most_common())}", flush=True)


def floor(name: str, model: Model) -> None:
    def own_ms() -> float:
        return float(benchctl("compare", model.path, *dims(model))["arms"][0]["clock"]["median_ms"])

    pairs = [(own_ms(), bare_ms(model)) for _ in range(PAIRS)]
    ratio, gap = median(own / bare for own, bare in pairs), median(own - bare for own, bare in pairs)
    bare = median(bare for _, bare in pairs)
    print(f"{name}: bare loop {bare:.4g} ms; benchctl {ratio:.3f} times that, {gap * 1e3:+.2f} µs; ", end="")
    print(f"onnxruntime_test {onnxruntime_test_ms(model) / bare:.2f}, Polygraphy {polygraphy_ms(model) / bare:.2f}")


def wait(a: Model, b: Model) -> None:
    def seconds(name: str) -> float:
        start = time.monotonic()
        TOOLS[name](a, b)
        return time.monotonic() - start

    bare_command()
    pairs = [(seconds("benchctl"), seconds("hyperfine")) for _ in range(7)]
    own, theirs = (median(column) for column in zip(*pairs, strict=True))
    print(f"MiniLM's verdict: {own:.2f} s, hyperfine {theirs:.2f} s; ratio {median(a / b for a, b in pairs):.2f}")


def minilm() -> None:
    for _ in range(3):
        start = time.monotonic()
        result = benchctl("run", MINILM_PLAN, "--no-record")
        wall, inside = time.monotonic() - start, result["clock"]["runtime_ms"] / 1e3
        print(f"minilm.toml: {result['arms'][1]['verdict']} in {wall:.1f} s, {wall / inside:.3f} times the runtime's")


def scale(folder: Path) -> None:
    model = matmul_chain(folder / "small.onnx", 4)
    for index in range(1000):
        np.save(folder / f"x{index:03}.npy", np.full((16, 256), index, np.float32))

    def cost(arms: int = 2, inputs: int = 10, models: int = 1) -> tuple[float, float]:
        """Seconds, and the host's peak in MiB. The margin is wide, so that every run ends at its first look."""
        variants = ", ".join(f"v{arm} = '{model.name}'" for arm in range(arms))
        keys = (
            f"baseline = 'v0'\ninputs = {[f'x{index:03}.npy' for index in range(inputs)]}\nvariants = {{ {variants} }}"
        )
        plan = folder / "plan.toml"
        plan.write_text("[protocol]\nmargin = 0.5\n" + "".join(f"[models.m{at}]\n{keys}\n" for at in range(models)))
        command = ["/usr/bin/time", "--format=%e %M", BENCHCTL, "run", str(plan), "--no-record"]
        said = [subprocess.run(command, capture_output=True, text=True, check=True).stderr.split() for _ in range(3)]
        return median(float(words[-2]) for words in said), median(int(words[-1]) for words in said) / 1024

    for what, few in [("arms", 2), ("inputs", 100), ("models", 1)]:
        (short, little), (long, much) = cost(**{what: few}), cost(**{what: few * 10})
        print(f"{few} to {few * 10} {what}: {long / short:.1f} times the time; {little:.0f} to {much:.0f} MiB")


def cached_minilm(name: str) -> Model:
    benchctl("compare", f"hf:Xenova/all-MiniLM-L6-v2/onnx/{name}")
    cache = json.loads(subprocess.check_output([BENCHCTL, "doctor", "--json"]))["hub_cache"]
    return Model(next(Path(cache).glob(f"models--Xenova--all-MiniLM-L6-v2/snapshots/*/onnx/{name}")), 60, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--peer-runs", type=int, default=100)
    parser.add_argument("parts", nargs="*", default=PARTS)
    arguments = parser.parse_args()
    runs, peer_runs, few = arguments.runs, arguments.peer_runs, max(arguments.runs // 10, 1)
    peers_few = min(few, peer_runs)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def copy(model: Model) -> Model:
            return Model(Path(shutil.copy(model.path, folder / f"copy-{model.path.name}")), model.passes)

        add, twenty = Model(one_add(folder / "add.onnx"), 50_000), Model(matmul_chain(folder / "20.onnx", 20), 500)
        fp32, int8 = cached_minilm("model.onnx"), cached_minilm("model_quantized.onnx")
        if "floor" in arguments.parts:
            for title, model in [("one Add", add), ("5 MB", twenty), ("MiniLM", fp32)]:
                floor(title, model)
        if "wait" in arguments.parts:
            wait(fp32, int8)
        if "minilm" in arguments.parts:
            minilm()
        if "scale" in arguments.parts:
            scale(folder)
        for state in ["quiet", "loaded"] if "verdicts" in arguments.parts else []:
            with machine(state):
                verdicts(f"{state}, 5 MB against its copy", twenty, copy(twenty), runs, peer_runs)
                verdicts(f"{state}, one Add against its copy", add, copy(add), few, peers_few)
                verdicts(f"{state}, MiniLM int8 against fp32", fp32, int8, 2, 2)
                more = Model(matmul_chain(folder / "21.onnx", 21), twenty.passes)
                verdicts(f"{state}, 21 layers against 20", twenty, more, 2 * few, peers_few)
        if "overloaded" in arguments.parts:
            with machine("overloaded"):
                verdicts("overloaded, 5 MB against its copy", twenty, copy(twenty), 2 * few, 0)


if __name__ == "__main__":
    main()

"""Stands between the host and the real agent, and makes what the agent reports the same on every machine.

Usage: steady_agent.py BENCHCTL NOTES agent JOB
       steady_agent.py BENCHCTL NOTES STAGED -logFile LOG -benchctlJob JOB    (as a Unity player)

Outputs and errors are the real agent's. Times, memory and the machine are made up: a pass takes about a millisecond,
times the factors of the words in its arm's name. Every backend runs on the CPU, and the variant `crashes` ends the
agent. Each job is added to NOTES/jobs as the host wrote it.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MARK = "BENCHCTL/1"
FACTORS = {"fast": 0.5, "slow": 1.6, "xnnpack": 0.8, "cuda": 0.4, "sentis-gpu-compute": 0.4}
ON_CPU = ("cpu", "xnnpack", "sentis-cpu")
MACHINE = {
    "os": "Linux (Steady 1)",
    "arch": "x86_64",
    "cpu": "Steady CPU",
    "cores": 4,
    "cpu_features": ["avx2"],
    "memory_bytes": 8 << 30,
}
ADAPTER = {"name": "Steady GPU", "driver": "1.0", "api": "vulkan", "software": False}


def pass_ns(arm: Json) -> int:
    ns = 1e6
    for word in arm["name"].split("@"):
        ns *= FACTORS.get(word, 1.0)
    return round(ns)


def samples(record: Json, step: Json, ns: int, is_cold: bool) -> None:
    each = ns * step.get("batch", 1)
    spread = [(record["step"] * 7 + at * 3) % 11 for at in range(len(record["ns"]))]
    record["ns"] = [each + each * thousandths // 1000 for thousandths in spread]
    if is_cold:
        record["ns"][0] *= 3
    if "splits" in record:
        record["splits"] = [[total // 4, total - total // 4] for total in record["ns"]]


def paced(step: Json, arm: Json) -> Json:
    ns, budget = pass_ns(arm), step["pace"]["budget_ns"]
    slices = step.get("slices", len(arm["graphs"]))
    frames = [ns // 50] * (2 + ns // budget) if step["worker"] else [ns * 11 // 10 // slices] * slices
    return {"frames": frames, "latency_ns": budget * (len(frames) - 1) + frames[-1]}


def profile(found: Json, arm: Json) -> None:
    names = sorted(found["operators"])
    parts = len(names) * (len(names) + 1) // 2
    found["operators"] = {name: pass_ns(arm) * (at + 1) // parts for at, name in enumerate(names)}
    if arm["backend"] != "cpu":
        found["nodes"] = {arm["backend"]: found["nodes"]["CPU"]}


def steadied(records: list[Json], job: Json, probe: Json | None) -> list[Json]:
    loaded = 0
    for at, record in enumerate(records):
        kind = record["is"]
        step = job["steps"][record["step"]] if "step" in record else {}
        arm = job["arms"][step["arm"]] if "arm" in step else {}
        ns = pass_ns(arm) if arm else 0
        if kind == "hello":
            record.update(runtime="steady 1.0", tick_ns=20, available_bytes=4 << 30, machine=MACHINE, probe=probe)
        elif kind == "turn" and arm.get("name", "").startswith("crashes@"):
            return records[: at + 1]
        elif kind == "loaded":
            loaded += ns
            record.update(ns=5 * ns, adapter=None if arm["backend"] in ON_CPU else ADAPTER)
        elif kind == "samples":
            samples(record, step, ns, step["do"] == "warm")
        elif kind == "phases":
            phases = {"upload": ns // 10, "compute": ns * 7 // 10, "readback": ns // 5}
            record["passes"] = [[ns, phases]] * step["passes"]
        elif kind == "frames":
            record["passes"] = [paced(step, arm)] * step["pace"]["least_results"]
        elif kind == "profile":
            profile(record["profile"], arm)
            record["ns"] = 20 * ns
        elif kind == "outputs":
            record["ns"] = ns
        elif kind == "memory":
            record.update(resident=50_000_000 + 30 * loaded, peak=50_000_000 + 40 * loaded)
        elif kind == "end":
            record.update(count=len(records), others=0.01)
    return records


def follow(benchctl: str, folder: Path, job: Json) -> list[Json]:
    """The real agent's records of a job, without its heartbeats."""
    job = json.loads(json.dumps(job))
    for arm in job["arms"]:
        arm["backend"] = "cpu"
    for step in job["steps"]:
        if step["do"] == "frames":
            step["pace"]["least_ns"] = 0
    (folder / "job.json").write_text(json.dumps(job))
    printed = subprocess.run([benchctl, "agent", folder], stdout=subprocess.PIPE, check=False).stdout
    records = [json.loads(line.split(" ", 3)[3]) for line in printed.decode().splitlines() if line.startswith(MARK)]
    whole = [json.loads((folder / "out" / one["file"]).read_bytes()) if one["is"] == "long" else one for one in records]
    return [record for record in whole if record["is"] != "beat"]


def built_in(staged: Path) -> Json:
    models = json.loads(staged.read_text())["models"]
    return {
        name: {"source": model["source"], "quantize": model["quantize"], "bytes": 400 if model["quantize"] else 1000}
        for name, model in models.items()
    }


def main() -> int:
    benchctl, notes, folder = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[-1])
    written = (folder / "job.json").read_text()
    with (notes / "jobs").open("a") as jobs:
        print(written, file=jobs)
    job, probe = json.loads(written), None
    if sys.argv[3] != "agent":
        probe = {"origin": "build", "stand_in": True, "models": built_in(Path(sys.argv[3]))}
        job["libraries"] = json.loads((notes / "libraries").read_text())
    else:
        (notes / "libraries").write_text(json.dumps(job["libraries"]))
    records = steadied(follow(benchctl, folder, job), job, probe)
    lines = "".join(f"{MARK} {job['id']} {number} {json.dumps(record)}\n" for number, record in enumerate(records))
    if probe:
        Path(sys.argv[5]).write_text(lines)
    else:
        sys.stdout.write(lines)
    return 0 if records[-1]["is"] == "end" else 3


if __name__ == "__main__":
    sys.exit(main())

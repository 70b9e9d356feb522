"""How the ledger's commands scale. Run it on an otherwise idle Linux machine:

cargo build --release && scripts/python.sh benches/ledger.py
"""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from harness import BENCHCTL, matmul_chain

LEDGER = ("list", "list --json", "verify", "trend", "gate")


def fill(root: Path, template: dict[str, Any], numbers: range) -> None:
    """Copies of a real entry, as 50 models would leave them over years of nights."""
    entry = {key: value for key, value in template.items() if key != "id"} | {"nightly": True}
    for number in numbers:
        recorded = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=29 * number)
        entry |= {"recorded": recorded.strftime("%Y-%m-%dT%H:%M:%SZ"), "model": f"model-{number % 50}"}
        text = json.dumps(entry, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        bits = int.from_bytes(hashlib.sha256(text.encode()).digest(), "big")
        letters = "".join("0123456789abcdefghjkmnpqrstvwxyz"[bits >> (256 - 5 * n) & 31] for n in range(1, 11))
        name = f"{recorded:%y%m%d}-{letters}"
        folder = root / "ledger" / "entries" / f"{recorded:%Y-%m}"
        folder.mkdir(exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps({"id": name} | entry, indent=2, ensure_ascii=False), "utf-8")


def read_and_parse(root: Path) -> float:
    """The seconds that Python takes to do no more than that with every entry."""
    start = time.monotonic()
    for path in root.glob("ledger/entries/*/*.json"):
        json.loads(path.read_bytes())
    return time.monotonic() - start


def measure(root: Path, *command: str) -> tuple[float, float]:
    """Seconds, and the peak in MB."""
    start = time.monotonic()
    child = subprocess.Popen([BENCHCTL, *command], cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"benchctl {' '.join(command)} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "ledger").mkdir()
        models = [matmul_chain(root / f"{layers}.onnx", layers, rows=1).name for layers in (1, 4)]
        run = ("compare", *models, "--record")
        print(f"no entries: a run takes {measure(root, *run)[0]:.2f} s", flush=True)
        template = json.loads(next(root.glob("ledger/entries/*/*.json")).read_text("utf-8"))
        for numbers in (range(10_000), range(10_000, 100_000)):
            fill(root, template, numbers)
            os.sync()
            python = median(read_and_parse(root) for _ in range(3))
            print(f"{numbers.stop} entries: Python reads and parses them in {python:.2f} s")
            for command in (*(("ledger", *words.split()) for words in LEDGER), ("report",), ("report",), run):
                seconds, peak = measure(root, *command)
                print(
                    f"  {' '.join(command)}: {seconds:.2f} s, {seconds / python:.2f} of that, {peak:.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()

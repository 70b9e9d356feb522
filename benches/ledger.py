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
from typing import Any

from harness import BENCHCTL, matmul_chain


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
        (folder / f"{name}.json").write_text(f'{{"id":"{name}",{text[1:]}', "utf-8")


def measure(root: Path, *command: str) -> str:
    start = time.monotonic()
    child = subprocess.Popen([BENCHCTL, *command], cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"benchctl {' '.join(command)} failed")
    return f"{time.monotonic() - start:.2f} s, {usage.ru_maxrss / 1000:.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "ledger").mkdir()
        models = [matmul_chain(root / f"{layers}.onnx", layers, rows=1).name for layers in (1, 4)]
        run = ("compare", *models, "--record")
        print(f"no entries: a run {measure(root, *run)}", flush=True)
        template = json.loads(next(root.glob("ledger/entries/*/*.json")).read_text("utf-8"))
        for numbers in (range(10_000), range(10_000, 100_000)):
            fill(root, template, numbers)
            os.sync()
            for command in (("ledger", "list"), ("ledger", "list", "--json"), ("ledger", "verify"), ("report",), run):
                print(f"{numbers.stop} entries: {' '.join(command)} {measure(root, *command)}", flush=True)


if __name__ == "__main__":
    main()

"""Holds benchctl's figures for SmolLM2-135M against PyTorch's and llama.cpp's own. Run it on an otherwise idle machine:

cargo build --release && plugins/llama-cpp/build.sh && scripts/python.sh benches/language.py

It needs the files of bench-plans/smollm/export.py, and the packages in benches/requirements.txt.
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BENCHCTL, ROOT, benchctl

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ROOT / "bench-plans" / "smollm" / "made"
LLAMA = Path(os.environ.get("LLAMA_CPP", Path.home() / ".cache/benchctl/llama.cpp")) / "bin"
WINDOW, WINDOWS = 256, 4
# llama-perplexity scores the second half of each window, but for its first token.
UNSCORED = WINDOW // 2 + 1


def plan(folder: Path, keys: str, files: list[str]) -> list[str | Path]:
    variants = "".join(f"variants.'{file}' = '{FILES / file}'\n" for file in files)
    top = f"task = 'generation'\nbaseline = '{files[0]}'\ntokenizer = 'hf:{REPO}/tokenizer.json'\ncorpus = 'corpus.txt'"
    (folder / "plan.toml").write_text(f"[protocol]\ntime_limit = '1m'\n[models.m]\n{top}\n{keys}\n{variants}")
    return ["--root", ROOT, "run", folder / "plan.toml", "--no-record"]


def write_corpus(folder: Path, windows: int) -> list[int]:
    from transformers import AutoTokenizer

    tokenizer, text = AutoTokenizer.from_pretrained(REPO), (FILES / "corpus.txt").read_text()
    tokens: list[int] = tokenizer(text, add_special_tokens=False).input_ids[: WINDOW * windows + 10]
    (folder / "corpus.txt").write_text(tokenizer.decode(tokens))
    return tokens


def llama(program: str, *words: str | Path | int) -> str:
    done = subprocess.run([LLAMA / program, *map(str, words)], capture_output=True, text=True, check=True)
    return done.stdout if program == "llama-bench" else done.stdout + done.stderr


def show(what: str, own: float, theirs: float) -> None:
    print(f"| {what} | {own:.5g} | {theirs:.5g} | {own / theirs - 1:+.2%} |", flush=True)


def accuracy(folder: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    windows = torch.tensor(write_corpus(folder, WINDOWS)[: WINDOW * WINDOWS]).view(WINDOWS, WINDOW)
    files = ["f16.gguf", "Q8_0.gguf", "Q4_0.gguf", "model.onnx"]
    arms = benchctl(*plan(folder, f"unscored = {UNSCORED}\nmax_tokens = 2", files), "--only", "accuracy")["arms"]
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(REPO, dtype=torch.float32)(windows).logits
        loss = torch.nn.functional.cross_entropy(logits[:, UNSCORED - 1 : -1].transpose(1, 2), windows[:, UNSCORED:])
    show("ONNX: perplexity, against PyTorch", arms[3]["accuracy"]["perplexity"], math.exp(loss))
    common: list[Any] = [
        "-f",
        folder / "corpus.txt",
        "-c",
        WINDOW,
        "-b",
        WINDOW,
        "--kl-divergence-base",
        folder / "base",
    ]
    for file, arm in zip(files[:3], arms, strict=False):
        said = llama("llama-perplexity", "-m", FILES / file, *common, *(["--kl-divergence"] * (file != files[0])))
        patterns = {"perplexity": r"(?:PPL =|Mean PPL\(Q\) +:)", "kl_mean": "Mean +KLD:", "kl_p99": r"99\.0% +KLD:"}
        for figure, pattern in patterns.items():
            if found := re.search(pattern + r" +([\d.]+)", said):
                show(f"{file}: {figure}", arm["accuracy"][figure], float(found[1]))


def speed(folder: Path) -> None:
    write_corpus(folder, 1)
    # The library turns flash attention on by default, and llama-bench does not.
    words: list[Any] = ["-m", FILES / "Q8_0.gguf", "-fa", 1, "-t", 1, "-p", 0, "-n", 16, "-d", 8, "-o", "json"]
    before = json.loads(llama("llama-bench", *words))[0]["samples_ts"]
    clock = benchctl(*plan(folder, "window = 16\nprompt_tokens = 8\nmax_tokens = 17", ["Q8_0.gguf"]))["arms"][0][
        "clock"
    ]
    rates = sorted(before + json.loads(llama("llama-bench", *words))[0]["samples_ts"])
    show("Q8_0: decoded tokens a second", clock["decode_tokens_per_s"], rates[len(rates) // 2])


def growth(folder: Path) -> None:
    costs = []
    for windows in (2, 20):
        write_corpus(folder, windows)
        words, began = plan(folder, "max_tokens = 2", ["model.onnx", "Q8_0.gguf"]), time.monotonic()
        child = subprocess.Popen([BENCHCTL, *words, "--only", "accuracy"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        costs.append((time.monotonic() - began, usage.ru_maxrss))
    print(
        f"Ten times the corpus: {costs[1][0] / costs[0][0]:.1f}× the time, {costs[1][1] / costs[0][1]:.2f}× the memory"
    )


def main() -> None:
    print("| | benchctl | The other | Difference |\n|---|---|---|---|")
    for part in (accuracy, speed, growth):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main()

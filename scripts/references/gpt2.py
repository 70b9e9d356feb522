"""Checks task `generation` against distilgpt2's known greedy continuation. It needs a heavy export, so CI skips it:

optimum-cli export onnx -m distilbert/distilgpt2 --task text-generation-with-past gpt2
cargo build --release && scripts/python.sh scripts/references/gpt2.py gpt2
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

BENCHCTL = os.environ.get("BENCHCTL", str(Path(__file__).resolve().parents[2] / "target" / "release" / "benchctl"))
PROMPT = "The quick brown fox"
TOKENS = [274, 389, 257, 2219, 6504, 287, 262, 4295, 11, 290, 389, 1690, 1043, 287, 262, 4295]


def main() -> None:
    export = Path(sys.argv[1]).resolve()
    words = {token: word for word, token in json.loads((export / "vocab.json").read_text("utf-8")).items()}
    # GPT-2's vocabulary spells a leading space as Ġ.
    expected = "".join(words[token] for token in TOKENS).replace("Ġ", " ")
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "prompt.txt").write_text(PROMPT)
        (Path(name) / "plan.toml").write_text(f"""
            protocol.time_limit = "1s"
            [models.gpt2]
            task = "generation"
            inputs = "prompt.txt"
            max_tokens = {len(TOKENS)}
            variants.fp32 = {json.dumps(str(export / "model.onnx"))}
        """)
        printed = subprocess.check_output([BENCHCTL, "run", "plan.toml", "--json", "--no-record"], cwd=name)
    [found] = json.loads(printed)["results"][0]["arms"][0]["accuracy"]["transcripts"]
    print(f"expected: {PROMPT}{expected}\nfound:    {PROMPT}{found}")
    sys.exit(found != expected)


if __name__ == "__main__":
    main()

"""`benchctl tune` beside Olive and NNCF: the fastest MiniLM that keeps a mean cosine of 0.995. Run it on an idle machine,
with the packages of benches/requirements.txt:

cargo build --release && python benches/tuning.py
"""

import os
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from harness import BENCHCTL, benchctl

os.environ |= {"OLIVE_DISABLE_TELEMETRY": "1", "NNCF_CI": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPO = "Xenova/all-MiniLM-L6-v2"
SOURCE = f"hf:{REPO}/onnx/model.onnx"
FLOOR = 0.995
COUNT = 200

Feed = dict[str, Any]


def sentences() -> list[str]:
    """From Python's own manual."""
    found = re.findall(r"(?<=\. )[A-Z][^.]{40,160}\.", " ".join(" ".join(topics.values()).split()))
    return random.Random(0).sample(sorted(set(found)), 2 * COUNT)


def feeds(texts: list[str]) -> list[Feed]:
    tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
    tokenizer.no_padding()
    rows = [np.array([tokenizer.encode(text).ids]) for text in texts]
    return [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids} for ids in rows]


def vectors(model: str | bytes, inputs: list[Feed]) -> NDArray[Any]:
    session = onnxruntime.InferenceSession(model)
    pooled = np.array([session.run(None, feed)[0][0].mean(0) for feed in inputs])
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))


class Job:
    def __init__(self, folder: Path, texts: list[str]) -> None:
        self.folder, self.texts, self.inputs = folder, texts, feeds(texts)
        self.source = folder / "fp32.onnx"
        self.source.write_bytes(Path(hf_hub_download(REPO, "onnx/model.onnx")).read_bytes())
        self.expected = vectors(str(self.source), self.inputs)

    def cosine(self, model: str | bytes) -> float:
        return float((vectors(model, self.inputs) * self.expected).sum(1).mean())

    def with_benchctl(self) -> Path:
        (self.folder / "texts.txt").write_text("\n".join(self.texts))
        keys = (
            f"task = 'embedding'\ninputs = 'texts.txt'\nrequire.cosine_mean_min = {FLOOR}\nvariants.fp32 = '{SOURCE}'"
        )
        (self.folder / "plan.toml").write_text(f"[models.tuned]\n{keys}")
        subprocess.run([BENCHCTL, "tune", "plan.toml", "-o", "."], cwd=self.folder, check=True)
        return self.folder / "tuned.onnx"

    def recipe(self, to: str, *keep: str) -> Path:
        path = self.folder / f"{to}-{len(keep)}.onnx"
        subprocess.run([BENCHCTL, "quantize", SOURCE, "--to", to, *keep, "-o", path], check=True)
        return path

    def with_nncf(self) -> Path:
        import nncf

        def validate(model: onnx.ModelProto, inputs: Iterable[int]) -> tuple[float, list[float]]:
            chosen = list(inputs)
            found = vectors(model.SerializeToString(), [self.inputs[index] for index in chosen])
            cosines = (found * self.expected[chosen]).sum(1)
            return float(cosines.mean()), cosines.tolist()

        data = nncf.Dataset(list(range(COUNT)), lambda index: self.inputs[index])
        model = onnx.version_converter.convert_version(onnx.load(self.source), 13)
        result = nncf.quantize_with_accuracy_control(
            model, data, data, validate, max_drop=1 - FLOOR, subset_size=COUNT, model_type=nncf.ModelType.TRANSFORMER
        )
        onnx.save(result, self.folder / "nncf.onnx")
        return self.folder / "nncf.onnx"

    def with_olive(self) -> Path:
        from olive.model import ONNXModelHandler
        from olive.workflows import run

        def cosine(model: ONNXModelHandler, *_: object, **__: object) -> float:
            return self.cosine(model.model_path)

        def latency(model: ONNXModelHandler, *_: object, **__: object) -> float:
            began = time.monotonic()
            vectors(model.model_path, self.inputs)
            return time.monotonic() - began

        def metric(function: Callable[..., float], **more: object) -> dict[str, Any]:
            name = function.__name__
            kinds = [{"name": name, **more}]
            return {"name": name, "type": "custom", "sub_types": kinds, "user_config": {"evaluate_func": function}}

        floor = {"type": "threshold", "value": FLOOR}
        metrics = [
            metric(cosine, priority=1, higher_is_better=True, goal=floor),
            metric(latency, priority=2, higher_is_better=False),
        ]
        searched = dict.fromkeys(["per_channel", "reduce_range"], "SEARCHABLE_VALUES")
        config = {
            "input_model": {"type": "ONNXModel", "model_path": str(self.source)},
            "evaluators": {"judge": {"metrics": metrics}},
            "passes": {"quantize": {"type": "OnnxDynamicQuantization", **searched}},
            "search_strategy": {"execution_order": "joint", "sampler": "sequential"},
            "evaluator": "judge",
            "cache_dir": str(self.folder / "olive-cache"),
            "output_dir": str(self.folder / "olive"),
        }
        run(config)
        return next((self.folder / "olive").rglob("*.onnx"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        texts = sentences()
        job = Job(Path(folder), texts[:COUNT])
        makers: dict[str, Callable[[], Path]] = {
            "benchctl tune": job.with_benchctl,
            "Olive": job.with_olive,
            "NNCF": job.with_nncf,
        }
        six = [word for layer in range(6) for word in ("--keep", f"/encoder/layer.{layer}/output/dense/MatMul")]
        makers["by hand"] = lambda: job.recipe("int8-dynamic", *six)
        for to in ("int8-dynamic", "int8-blocks", "int4-blocks", "fp16"):
            makers[to] = lambda to=to: job.recipe(to)  # type: ignore[misc]
        made = {}
        for name, make in makers.items():
            began = time.monotonic()
            try:
                made[name] = (make(), time.monotonic() - began)
            except Exception as error:  # noqa: BLE001
                print(f"{name} gave no file: {error!r}")

        others = Job(Path(folder), texts[COUNT:])
        (Path(folder) / "others.txt").write_text("\n".join(others.texts))
        files = [path for path, _ in made.values()]
        flags = ["--task", "embedding", "--inputs", f"{folder}/others.txt", "--precision", "0.03", "--time-limit", "1m"]
        arms = benchctl("compare", SOURCE, *files, *flags)["arms"][1:]
        print("| | Seconds | Mean cosine on other sentences | Time | Size |\n|---|---|---|---|---|")
        for (name, (path, seconds)), arm in zip(made.items(), arms, strict=True):
            ratio = "{ratio:.2f}× ({low:.2f}–{high:.2f})".format(**arm["time"])
            print(f"| {name} | {seconds:.0f} | {others.cosine(str(path)):.5f} | {ratio} | {arm['size_ratio']:.2f}× |")


if __name__ == "__main__":
    main()

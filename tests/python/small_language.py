"""Writes language models whose next token depends on the last alone, and prints their figures on a corpus."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

FOLDER, RNG = Path(sys.argv[1]), np.random.default_rng(0)
WORDS = ["</s>", "a", "b", "ab", *(f"w{number}" for number in range(28))]
SIZE, WINDOW, UNSCORED = len(WORDS), 64, 3


def write_onnx(name: str, table: NDArray[Any], cache: int) -> None:
    """Its cache names its sizes, and it gives only as many rows as it is asked for."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["all"]),
        helper.make_node("Neg", ["num_logits_to_keep"], ["back"]),
        helper.make_node("Unsqueeze", ["back", "zero"], ["start"]),
        helper.make_node("Slice", ["all", "start", "end", "one"], ["logits"]),
        helper.make_node("Gather", ["keys", "input_ids"], ["row"]),
        helper.make_node("Unsqueeze", ["row", "one"], ["new"]),
        helper.make_node("Concat", ["past_key_values.0.key", "new"], ["present.0.key"], axis=2),
    ]
    keys = np.zeros((SIZE, 4), helper.tensor_dtype_to_np_dtype(cache))
    stored = {"table": table, "keys": keys, "zero": np.array([0]), "one": np.array([1]), "end": np.array([1 << 20])}
    port = helper.make_tensor_value_info
    inputs = [port("input_ids", TensorProto.INT64, ["batch", "new"]), port("num_logits_to_keep", TensorProto.INT64, [])]
    inputs.append(port("past_key_values.0.key", cache, ["batch", "kv_heads", "past", "kv_cache_dim"]))
    outputs = [port("logits", TensorProto.FLOAT, ["batch", "kept", SIZE]), port("present.0.key", cache, None)]
    graph = helper.make_graph(nodes, name, inputs, outputs, [numpy_helper.from_array(v, k) for k, v in stored.items()])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), FOLDER / name)


def write_gguf(name: str, table: NDArray[Any], words: list[str], mixing: float) -> None:
    """With no `mixing`, its one layer adds nothing to a token's row of the identity."""
    file = gguf.GGUFWriter(FOLDER / name, "llama")
    for key, value in {
        "block_count": 1,
        "context_length": 1024,
        "embedding_length": SIZE,
        "feed_forward_length": SIZE,
    }.items():
        file.add_uint32(f"llama.{key}", value)
    file.add_head_count(1)
    file.add_layer_norm_rms_eps(1e-12)
    file.add_tokenizer_model("gpt2")
    file.add_token_list(words)
    file.add_token_merges(["a b"])
    tensors = {"token_embd": np.eye(SIZE), "output": table.T / np.sqrt(SIZE)}
    tensors |= {norm: np.ones(SIZE) for norm in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for part in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{part}"] = mixing * RNG.standard_normal((SIZE, SIZE))
    for key, tensor in tensors.items():
        file.add_tensor(f"{key}.weight", np.ascontiguousarray(tensor, np.float32))
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


first = RNG.standard_normal((SIZE, SIZE)).astype(np.float32)
first[:, 0] = -5
second = (first + 0.3 * RNG.standard_normal((SIZE, SIZE))).astype(np.float32)
write_onnx("a.onnx", first, TensorProto.FLOAT)
write_onnx("b.onnx", second, TensorProto.FLOAT16)
write_gguf("b.gguf", second, WORDS, 0)
write_gguf("mixing.gguf", second, WORDS, 0.2)
write_gguf("other.gguf", second, [*WORDS[:-2], WORDS[-1], WORDS[-2]], 0)
model = {"type": "WordLevel", "vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "a"}
(FOLDER / "tokenizer.json").write_text(json.dumps({"model": model, "pre_tokenizer": {"type": "Whitespace"}}))
config = {
    "hidden_size": 8,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 128,
    "eos_token_id": 0,
}
(FOLDER / "config.json").write_text(json.dumps(config))

tokens = RNG.integers(1, SIZE, 14 * WINDOW + 9)
(FOLDER / "corpus.txt").write_text(" ".join(WORDS[token] for token in tokens))
windows = tokens[: 14 * WINDOW].reshape(14, WINDOW)
known, scored = windows[:, UNSCORED - 1 : -1], windows[:, UNSCORED:]
a, b = (table - np.log(np.exp(table.astype(float)).sum(1, keepdims=True)) for table in (first, second))
kl = (np.exp(a) * (a - b)).sum(1)[known]
base, own = (np.exp(-table[known, scored].mean()) for table in (a, b))
print(
    json.dumps(
        {"kl_mean": kl.mean(), "kl_p99": np.percentile(kl, 99), "perplexity": own, "perplexity_ratio": own / base}
    )
)

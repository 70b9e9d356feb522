"""Makes SmolLM2-135M-Instruct's ONNX and GGUF files for smollm.toml, and a corpus, in the folder `made` beside this.

Build the llama.cpp plugin first; LLAMA_CPP names your own llama.cpp's folder, if you built it against one. Then:

pip install gguf huggingface_hub numpy onnx && python bench-plans/smollm/export.py
"""

import json
import os
import subprocess
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gguf
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
MADE = Path(__file__).parent / "made"
LLAMA = Path(os.environ.get("LLAMA_CPP", Path.home() / ".cache/benchctl/llama.cpp"))

CONFIG = json.loads(Path(hf_hub_download(REPO, "config.json")).read_text())
HEADS, KV_HEADS, LAYERS = (CONFIG[f"num_{what}"] for what in ("attention_heads", "key_value_heads", "hidden_layers"))
WIDTH, CONTEXT, EPSILON = CONFIG["hidden_size"] // HEADS, CONFIG["max_position_embeddings"], CONFIG["rms_norm_eps"]


def read_weights() -> dict[str, Any]:
    """NumPy has no bfloat16, which is the upper half of a float."""
    data = Path(hf_hub_download(REPO, "model.safetensors")).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, listed in json.loads(data[8:start]).items():
        if name != "__metadata__":
            begin, end = listed["data_offsets"]
            halves = np.frombuffer(data[start + begin : start + end], np.uint16)
            weights[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(listed["shape"])
    return weights


def write_onnx(weights: dict[str, Any]) -> None:
    """In the form of today's exports: grouped-query attention, named cache sizes, and external data."""
    nodes, stored = list[onnx.NodeProto](), list[TensorProto]()

    def constant(name: str, value: NDArray[Any]) -> str:
        stored.append(numpy_helper.from_array(np.ascontiguousarray(value).reshape(np.shape(value)), name))
        return name

    def node(op: str, *inputs: str, name: str = "", more: tuple[str, ...] = (), **attributes: float | str) -> str:
        name = name or f"{op}_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name, *more], name, **dict[str, Any](attributes)))
        return name

    def linear(value: str, name: str) -> str:
        return node("MatMul", value, constant(name, weights[f"{name}.weight"].T), name=f"{name}/MatMul")

    def norm(value: str, name: str) -> str:
        return node("SimplifiedLayerNormalization", value, constant(name, weights[f"{name}.weight"]), epsilon=EPSILON)

    angles = np.outer(np.arange(CONTEXT), CONFIG["rope_theta"] ** -(np.arange(0, WIDTH, 2) / WIDTH))
    turns = [constant(turn.__name__, turn(angles).astype(np.float32)) for turn in (np.cos, np.sin)]
    one = constant("one", np.array([1]))
    total = node("ReduceSum", "attention_mask", one, keepdims=0)
    lengths = [
        node("Cast", length, to=TensorProto.INT32) for length in (node("Sub", total, one), node("Squeeze", total))
    ]
    table = weights["model.embed_tokens.weight"]
    hidden = node("Gather", constant("embed_tokens", table), "input_ids")
    caches = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    for layer in range(LAYERS):
        prefix, own = f"model.layers.{layer}", caches[2 * layer : 2 * layer + 2]
        normed = norm(hidden, f"{prefix}.input_layernorm")
        attended = node(
            "GroupQueryAttention",
            *(linear(normed, f"{prefix}.self_attn.{part}_proj") for part in "qkv"),
            *(f"past_key_values.{cache}" for cache in own),
            *lengths,
            *turns,
            more=tuple(f"present.{cache}" for cache in own),
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        )
        hidden = node("Add", hidden, linear(attended, f"{prefix}.self_attn.o_proj"))
        normed = norm(hidden, f"{prefix}.post_attention_layernorm")
        gate, up = (linear(normed, f"{prefix}.mlp.{part}_proj") for part in ("gate", "up"))
        gated = node("Mul", node("Mul", gate, node("Sigmoid", gate)), up)
        hidden = node("Add", hidden, linear(gated, f"{prefix}.mlp.down_proj"))
    start = node("Unsqueeze", node("Neg", "num_logits_to_keep"), constant("zero", np.array([0])))
    kept = node("Slice", hidden, start, constant("end", np.array([CONTEXT])), one)
    node("MatMul", norm(kept, "model.norm"), constant("lm_head", table.T), name="logits")

    port, whole, real = helper.make_tensor_value_info, TensorProto.INT64, TensorProto.FLOAT
    inputs = [port("input_ids", whole, ["batch", "new"]), port("attention_mask", whole, ["batch", "total"])]
    inputs.append(port("num_logits_to_keep", whole, []))
    inputs += [port(f"past_key_values.{cache}", real, ["batch", KV_HEADS, "past", "kv_cache_dim"]) for cache in caches]
    outputs = [port("logits", real, ["batch", "kept", len(table)])]
    outputs += [port(f"present.{cache}", real, ["batch", KV_HEADS, "total", "kv_cache_dim"]) for cache in caches]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph(nodes, "smollm", inputs, outputs, stored), opset_imports=opsets, ir_version=10
    )
    (MADE / "model.onnx_data").unlink(missing_ok=True)
    onnx.save(model, MADE / "model.onnx", save_as_external_data=True, location="model.onnx_data")


def write_gguf(weights: dict[str, Any]) -> None:
    tokenizer = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    file = gguf.GGUFWriter(MADE / "f16.gguf", "llama")
    file.add_block_count(LAYERS)
    file.add_context_length(CONTEXT)
    file.add_embedding_length(CONFIG["hidden_size"])
    file.add_feed_forward_length(CONFIG["intermediate_size"])
    file.add_head_count(HEADS)
    file.add_head_count_kv(KV_HEADS)
    file.add_rope_freq_base(CONFIG["rope_theta"])
    file.add_layer_norm_rms_eps(EPSILON)
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(tokens)
    file.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    file.add_token_merges(
        [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    )
    file.add_bos_token_id(CONFIG["bos_token_id"])
    file.add_eos_token_id(CONFIG["eos_token_id"])
    file.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    for name, weight in weights.items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp turns neighbouring values together, and Transformers the two halves of a head.
            weight = weight.reshape(-1, 2, WIDTH // 2, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        file.add_tensor(
            str(names.get_name(name, (".weight",))), weight.astype(np.float16 if weight.ndim == 2 else np.float32)
        )
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    for kind in ("Q8_0", "Q4_0"):
        subprocess.run(
            [LLAMA / "bin" / "llama-quantize", MADE / "f16.gguf", MADE / f"{kind}.gguf", kind],
            check=True,
            capture_output=True,
        )


def main() -> None:
    MADE.mkdir(exist_ok=True)
    weights = read_weights()
    write_onnx(weights)
    write_gguf(weights)
    # From Python's own manual. Use text that is like your app's.
    (MADE / "corpus.txt").write_text(
        " ".join(" ".join(topics[topic] for topic in ("objects", "execmodel", "naming", "exceptions")).split())
    )


if __name__ == "__main__":
    main()

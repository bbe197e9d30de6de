#!/usr/bin/env python3
"""Download a small Llama-architecture model and write it as an F16 GGUF file.

    pip install gguf huggingface_hub numpy safetensors
    make-model.py smol-f16.gguf

llama.cpp (conda-forge has it) turns that into the mixed-format files that people really use,
and gives the reference text and perplexity for them:

    llama-quantize smol-f16.gguf smol-q4_k_m.gguf Q4_K_M
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

import gguf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name: str) -> bytes:
    return Path(hf_hub_download(MODEL, name)).read_bytes()


def interleave_rotary_halves(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """GGUF rotates neighbouring pairs; the source model rotates element i with i + d/2."""
    size = len(weights) // heads
    head, i = np.divmod(np.arange(len(weights)), size)
    order: NDArray[np.intp] = head * size + i // 2 + i % 2 * (size // 2)
    return weights[order]


def add_shape(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    out.add_name(MODEL)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads)
    out.add_head_count_kv(kv_heads)
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // heads)


def add_tokenizer(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetch("tokenizer.json"))
    vocabulary = tokenizer["model"]["vocab"]
    control = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    out.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(json.loads(fetch("tokenizer_config.json"))["chat_template"])


def add_tensors(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in sorted(safetensors.deserialize(fetch("model.safetensors"))):
        bfloat16 = np.frombuffer(tensor["data"], np.uint16)
        weights = (bfloat16.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
        if "q_proj" in name or "k_proj" in name:
            weights = interleave_rotary_halves(weights, heads if "q_proj" in name else kv_heads)
        stored = weights.astype(np.float16) if weights.ndim == 2 else weights
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise SystemExit(f"{name} has no name in GGUF")
        out.add_tensor(gguf_name, stored)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path)
    out = gguf.GGUFWriter(parser.parse_args().output, "llama")
    config = json.loads(fetch("config.json"))
    add_shape(out, config)
    add_tokenizer(out, config)
    add_tensors(out, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main()

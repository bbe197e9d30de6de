#!/usr/bin/env python3
"""Write a Llama GGUF file with random weights, which llama.cpp can run too.

    pip install gguf numpy
    random-model.py llama-1b random-1b.gguf

`llama-1b` has the shape of Llama 3.2 1B and the formats of its Q4_K_M file: it is for timing.
`tiny` is the model of the demos' tests, with untied output weights and a mix of formats.
Both have Llama 3's RoPE factors and its kind of vocabulary.
"""

import argparse
import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gguf
from gguf import GGMLQuantizationType as Type

CONTROL = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
<|start_header_id|>{{ message.role }}<|end_header_id|>

{{ message['content'].strip() }}<|eot_id|>
{%- endfor %}
{% if add_generation_prompt %}
<|start_header_id|>assistant<|end_header_id|>

{% endif %}
"""


@dataclass
class Shape:
    layers: int
    width: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    # The context before RoPE was stretched.
    first_context: int
    # The format of most matrices, and that of the sensitive ones.
    formats: tuple[Type, Type]
    tied: bool


SHAPES = {
    "llama-1b": Shape(
        16, 2048, 8192, 32, 8, 64, 128256, 131072, 8192, (Type.Q4_K, Type.Q6_K), tied=True
    ),
    "tiny": Shape(2, 96, 160, 4, 2, 32, 600, 128, 32, (Type.Q4_0, Type.Q8_0), tied=False),
}
random = np.random.default_rng(1)


def matrix(rows: int, columns: int, kind: Type, gain: float) -> NDArray[np.uint8]:
    """Blocks whose weights have a mean near 0, and a deviation near gain / sqrt(columns)."""
    deviation = gain / math.sqrt(columns)
    if kind not in (Type.Q4_K, Type.Q6_K):
        weights = random.normal(0, deviation, (rows, columns)).astype(np.float32)
        return np.asarray(gguf.quantize(weights, kind), np.uint8)
    # The gguf package cannot quantize to these, so the codes are random and the scales are set.
    block_len, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (rows * columns // block_len, block_bytes), np.uint8)
    if kind == Type.Q4_K:
        blocks.view(np.float16)[:, :2] = [deviation / 260, 7.5 * deviation / 260]
    else:
        blocks.view(np.float16)[:, -1] = deviation / 1370
    return blocks.reshape(rows, -1)


def rope_factors(shape: Shape, base: float) -> NDArray[np.float32]:
    """Llama 3 slows the long waves 32 times, leaves the short ones, and blends those between."""
    wavelengths = 2 * np.pi * base ** (np.arange(0, shape.head_size, 2) / shape.head_size)
    shortness = np.clip((shape.first_context / wavelengths - 1) / 3, 0, 1)
    return np.asarray(1 / ((1 - shortness) / 32 + shortness), np.float32)


def add_shape(out: gguf.GGUFWriter, shape: Shape) -> None:
    out.add_block_count(shape.layers)
    out.add_context_length(shape.context)
    out.add_embedding_length(shape.width)
    out.add_feed_forward_length(shape.feed_forward)
    out.add_head_count(shape.heads)
    out.add_head_count_kv(shape.kv_heads)
    out.add_key_length(shape.head_size)
    out.add_value_length(shape.head_size)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_rope_dimension_count(shape.head_size)
    out.add_rope_freq_base(500_000)
    out.add_tensor("rope_freqs.weight", rope_factors(shape, 500_000))


def add_tokenizer(out: gguf.GGUFWriter, shape: Shape) -> None:
    """Every byte, and then ever longer strings of a few common letters."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    single = [chr(code) for code in [*visible, *range(0x100, 0x200 - len(visible))]]
    letters = "ĠĊetaoinsrh'.12"
    longer = itertools.chain.from_iterable(
        itertools.product(letters, repeat=length) for length in itertools.count(2)
    )
    ordinary = shape.vocabulary - len(CONTROL)
    merged = ["".join(word) for word in itertools.islice(longer, ordinary - len(single))]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("llama-bpe")
    out.add_token_list(single + merged + CONTROL)
    out.add_token_types(
        [gguf.TokenType.NORMAL] * ordinary + [gguf.TokenType.CONTROL] * len(CONTROL)
    )
    # As in Llama 3, every way to cut a token in two is a merge.
    out.add_token_merges([f"{w[:cut]} {w[cut:]}" for w in merged for cut in range(1, len(w))])
    out.add_bos_token_id(ordinary)
    out.add_eos_token_id(shape.vocabulary - 1)
    out.add_chat_template(TEMPLATE)


def add_tensors(out: gguf.GGUFWriter, shape: Shape) -> None:
    def add(name: str, rows: int, columns: int, kind: Type, gain: float = 1) -> None:
        out.add_tensor(f"{name}.weight", matrix(rows, columns, kind, gain), raw_dtype=kind)

    def add_norm(name: str) -> None:
        out.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, width).astype(np.float32))

    (usual, fine), width = shape.formats, shape.width
    q_len, kv_len = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    add("token_embd", shape.vocabulary, width, fine, gain=3)
    add_norm("output_norm")
    if not shape.tied:
        add("output", shape.vocabulary, width, fine, gain=3)
    eighth = shape.layers // 8
    for layer in range(shape.layers):
        # Q4_K_M favours the first and last eighth of the layers, and every third between.
        outer = not eighth <= layer < 7 * shape.layers // 8
        favoured = fine if outer or (layer - eighth) % 3 == 2 else usual
        add_norm(f"blk.{layer}.attn_norm")
        add(f"blk.{layer}.attn_q", q_len, width, usual)
        add(f"blk.{layer}.attn_k", kv_len, width, usual)
        add(f"blk.{layer}.attn_v", kv_len, width, favoured)
        add(f"blk.{layer}.attn_output", width, q_len, usual)
        add_norm(f"blk.{layer}.ffn_norm")
        add(f"blk.{layer}.ffn_gate", shape.feed_forward, width, usual)
        add(f"blk.{layer}.ffn_up", shape.feed_forward, width, usual)
        add(f"blk.{layer}.ffn_down", width, shape.feed_forward, favoured)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    out = gguf.GGUFWriter(arguments.output, "llama")
    for add in (add_shape, add_tokenizer, add_tensors):
        add(out, SHAPES[arguments.shape])
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main()

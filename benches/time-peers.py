#!/usr/bin/env python3
"""Time the peers on the benchmark grid and print one CSV row per cell.

    time-peers.py ggml-vulkan|ggml-cuda|torch attention|dequant|matvec
        [--libs DIR] [--only REGEX] [--off-grid]

Method: a chain of operations over enough distinct inputs to exceed the GPU's cache, run as
one graph; the figure is the median wall time of a graph over its length. Attention layers
depend on each other, as in a model, so that no back end overlaps them.

--off-grid times the attention cells of `wgquant bench attention --off-grid`.
"""

import argparse
import contextlib
import ctypes as C
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Microseconds for one operation (None if the peer lacks it), and the bytes that it moves.
Timing = tuple[float | None, int]
# A graph's operations, and a function that fills their inputs.
Graph = tuple[list[int], Callable[[], None]]

# name: dk, dv, query heads, KV heads
SHAPES = {
    "mha": (128, 128, 32, 32),
    "gqa2-256": (256, 256, 16, 8),
    "gqa4": (128, 128, 32, 8),
    "gqa8": (128, 128, 64, 8),
    "gqa8-64": (64, 64, 64, 8),
    "mla": (576, 512, 16, 1),
}
TYPES = {
    "f32": 0, "f16": 1, "q4_0": 2, "q4_1": 3, "q5_0": 6, "q5_1": 7, "q8_0": 8, "q2_k": 10,
    "q3_k": 11, "q4_k": 12, "q5_k": 13, "q6_k": 14, "iq2_xxs": 16, "iq2_xs": 17, "iq3_xxs": 18,
    "iq1_s": 19, "iq4_nl": 20, "iq3_s": 21, "iq2_s": 22, "iq4_xs": 23, "iq1_m": 29, "bf16": 30,
    "mxfp4": 39,
}  # fmt: skip
I32, PREC_F32 = 26, 10
ROWS, COLUMNS = 14336, 4096
WORKING_SET, MOST_MEMORY = 400e6, 4e9
OFF_GRID = Path(__file__).parent.parent / "src/bin/wgquant/bench/attention/off-grid.txt"


@dataclass
class Attention:
    """What a cell's name spells: heads/formats/keys/queries, and then any features."""

    dk: int
    dv: int
    heads: int
    kv_heads: int
    # K's format, and V's unless it is a view of K.
    dtypes: list[str]
    kv_len: int
    queries: int
    sequences: int
    # How many keys a query sees, ending with its own. None shows it all.
    window: int | None
    sinks: bool
    token_major: bool

    @staticmethod
    def parse(name: str) -> "Attention":
        shape, formats, kv_len, queries, *rest = name.split("/")
        if shape in SHAPES:
            dk, dv, heads, kv_heads = SHAPES[shape]
        else:
            heads, kv_heads, *sizes = map(int, re.split("[xv]", shape))
            dk, dv = sizes[0], sizes[-1]
        k, *v = formats.split("+")
        features = {word: int(n or 0) for word, n in re.findall(r"([a-z-]+)(\d*)", "/".join(rest))}
        return Attention(
            dk,
            dv,
            heads,
            kv_heads,
            dtypes=[k] if shape == "mla" else [k, *(v or [k])],
            kv_len=int(kv_len),
            queries=int(queries),
            sequences=features.get("seq", 1),
            window=int(kv_len) if "causal" in features else features.get("window"),
            sinks="sinks" in features,
            token_major="token-major" in features,
        )

    def sizes(self, row_bytes: int) -> tuple[int, int]:
        """The bytes that some query sees, and how many caches a chain rotates over."""
        key_bytes = row_bytes * self.kv_heads * self.sequences
        size = key_bytes * min(self.kv_len, (self.window or self.kv_len) + self.queries - 1)
        return size, min(copies(size), max(1, int(MOST_MEMORY // (key_bytes * self.kv_len))))

    def mask(self) -> NDArray[np.float16]:
        mask = np.zeros((self.queries, self.kv_len), np.float16)
        if self.window:
            behind = np.arange(-self.queries, 0)[:, None] - np.arange(-self.kv_len, 0)
            mask[(behind < 0) | (behind >= self.window)] = -np.inf
        return mask


def attention_cells() -> Iterator[str]:
    for shape in SHAPES:
        for dtype in ("f16", "q8_0", "q4_0"):
            for kv_len, queries in ((512, 1), (4096, 1), (32768, 1), (32768, 4)):
                yield f"{shape}/{dtype}/{kv_len}/{queries}"
    for dtype in ("q4_1", "q5_0", "q5_1", "iq4_nl"):
        yield f"gqa4/{dtype}/32768/1"
    for dtype in ("f16", "q8_0", "q4_0"):
        yield f"gqa4/{dtype}/131072/1"


def matrix_cells() -> list[str]:
    return [dtype for dtype in TYPES if dtype not in ("f32", "f16", "bf16")]


def hold_clock() -> None:
    """An idle NVIDIA card drops to a fifth of its clock under Vulkan, but not under CUDA."""
    with contextlib.suppress(OSError):  # no NVIDIA driver
        cuda = C.CDLL("libcuda.so.1")
        cuda.cuInit(0)
        cuda.cuDevicePrimaryCtxRetain(C.byref(C.c_void_p()), 0)


def median_us(run: Callable[[], object], length: int) -> float:
    run()
    warm_until = time.perf_counter() + 0.05
    while time.perf_counter() < warm_until:
        run()
    times = []
    for _ in range(9):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6 / length


def copies(size: int) -> int:
    return int(min(max(2, -(-WORKING_SET // size)), 256))


class InitParams(C.Structure):
    _fields_ = [("size", C.c_size_t), ("buffer", C.c_void_p), ("no_alloc", C.c_bool)]


class Ggml:
    """ggml's C API through ctypes: ints pass as 64-bit, floats as C floats."""

    def __init__(self, libs: str, backend: str) -> None:
        self.base = C.CDLL(f"{libs}/libggml-base.so", C.RTLD_GLOBAL)
        init = C.CDLL(f"{libs}/lib{backend}.so").ggml_backend_init
        init.restype = C.c_int64
        self.backend = self.backend_dev_init(self.backend_reg_dev_get(init(), 0), 0)
        self.samples: dict[str, NDArray[np.uint8]] = {}

    def __getattr__(self, name: str) -> Callable[..., int]:
        function = getattr(self.base, "ggml_" + name)
        function.restype = C.c_int64
        kinds: dict[type, Callable[[Any], object]] = {int: C.c_int64, float: C.c_float}
        return lambda *args: function(*(kinds[type(a)](a) if type(a) in kinds else a for a in args))

    def fill(self, tensor: int, dtype: str) -> None:
        if dtype not in self.samples:
            values = np.random.default_rng(1).standard_normal(1 << 16, np.float32)
            weights = np.ones(256, np.float32)
            packed = np.zeros(self.row_size(TYPES[dtype], values.size), np.uint8)
            self.quantize_chunk(
                TYPES[dtype],
                values.ctypes.data,
                packed.ctypes.data,
                0,
                values.size // 256,
                256,
                weights.ctypes.data,
            )
            self.samples[dtype] = packed
        self.upload(tensor, np.resize(self.samples[dtype], self.nbytes(tensor)))

    def upload(self, tensor: int, array: NDArray[Any]) -> None:
        self.backend_tensor_set(tensor, array.ctypes.data, 0, array.nbytes)

    def time(self, build: Callable[[int], Graph]) -> float | None:
        """`build(ctx)` returns the operations and a function that fills their inputs."""
        ctx = self.init(InitParams(1 << 24, None, True))
        operations, fill = build(ctx)
        if not self.backend_supports_op(self.backend, operations[0]) & 1:
            self.free(ctx)
            return None
        graph = self.new_graph(ctx)
        for operation in operations:
            self.build_forward_expand(graph, operation)
        buffer = self.backend_alloc_ctx_tensors(ctx, self.backend)
        fill()
        us = median_us(lambda: self.backend_graph_compute(self.backend, graph), len(operations))
        self.backend_buffer_free(buffer)
        self.free(ctx)
        return us

    def attention(self, name: str) -> Timing:
        cell = Attention.parse(name)
        operands = list(zip(cell.dtypes, (cell.dk, cell.dv), strict=False))
        rows = [self.row_size(TYPES[dtype], length) for dtype, length in operands]
        size, count = cell.sizes(sum(rows))
        axes = (cell.kv_heads, cell.kv_len) if cell.token_major else (cell.kv_len, cell.kv_heads)

        def build(ctx: int) -> Graph:
            q = self.new_tensor_4d(ctx, 0, cell.dk, cell.queries, cell.heads, cell.sequences)
            first_q, sinks = q, self.new_tensor_1d(ctx, 0, cell.heads)
            mask = self.new_tensor_2d(ctx, 1, cell.kv_len, cell.queries)
            caches = [
                [
                    self.new_tensor_4d(ctx, TYPES[dtype], length, *axes, cell.sequences)
                    for dtype, length in operands
                ]
                for _ in range(count)
            ]
            layers = []
            for layer in range(max(64, count)):
                k, v = caches[layer % count][0], caches[layer % count][-1]
                if len(operands) == 1:
                    v = self.view_3d(ctx, k, cell.dv, *axes, rows[0], rows[0] * axes[0], 0)
                if cell.token_major:
                    k, v = (self.permute(ctx, tensor, 0, 2, 1, 3) for tensor in (k, v))
                out = self.flash_attn_ext(ctx, q, k, v, mask, cell.dk**-0.5, 0.0, 0.0)
                self.flash_attn_ext_set_prec(out, PREC_F32)
                if cell.sinks:
                    self.flash_attn_ext_add_sinks(out, sinks)
                layers.append(out)
                if cell.dk == cell.dv:
                    q = self.permute(ctx, out, 0, 2, 1, 3)

            def fill() -> None:
                self.fill(first_q, "f32")
                self.fill(sinks, "f32")
                self.upload(mask, cell.mask())
                for cache in caches:
                    for tensor, dtype in zip(cache, cell.dtypes, strict=True):
                        self.fill(tensor, dtype)

            return layers, fill

        return self.time(build), size

    def dequant(self, dtype: str) -> Timing:
        def build(ctx: int) -> Graph:
            weights = self.new_tensor_2d(ctx, TYPES[dtype], COLUMNS, ROWS)
            rows = self.new_tensor_1d(ctx, I32, ROWS)

            def fill() -> None:
                self.fill(weights, dtype)
                self.upload(rows, np.arange(ROWS, dtype=np.int32))

            return [self.get_rows(ctx, weights, rows) for _ in range(16)], fill

        return self.time(build), ROWS * (self.row_size(TYPES[dtype], COLUMNS) + 4 * COLUMNS)

    def matvec(self, dtype: str) -> Timing:
        size = ROWS * self.row_size(TYPES[dtype], COLUMNS)

        def build(ctx: int) -> Graph:
            weights = [
                self.new_tensor_2d(ctx, TYPES[dtype], COLUMNS, ROWS) for _ in range(copies(size))
            ]
            first_x = x = self.new_tensor_1d(ctx, 0, COLUMNS)
            products = []
            for layer in range(64):
                products.append(self.mul_mat(ctx, weights[layer % len(weights)], x))
                x = self.view_1d(ctx, products[-1], COLUMNS, 0)

            def fill() -> None:
                self.fill(first_x, "f32")
                for tensor in weights:
                    self.fill(tensor, dtype)

            return products, fill

        return self.time(build), size


class Torch:
    """The faster of PyTorch's FlashAttention and cuDNN kernels; 16-bit caches only.

    It gets no mask: a window is a slice of the keys, and causal queries see every key.
    """

    def attention(self, name: str) -> Timing:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        cell = Attention.parse(name)
        size, count = cell.sizes(2 * (cell.dk + cell.dv))
        if cell.dtypes not in (["f16"] * 2, ["bf16"] * 2) or cell.sinks:
            return None, size
        dtype = torch.float16 if cell.dtypes[0] == "f16" else torch.bfloat16

        def random(*dims: int) -> torch.Tensor:
            return torch.randn(cell.sequences, *dims, device="cuda", dtype=dtype)

        def cache(length: int) -> torch.Tensor:
            if cell.token_major:
                keys = random(cell.kv_len, cell.kv_heads, length).transpose(1, 2)
            else:
                keys = random(cell.kv_heads, cell.kv_len, length)
            return keys[:, :, -(cell.window or cell.kv_len) :]

        q = random(cell.heads, cell.queries, cell.dk)
        caches = [(cache(cell.dk), cache(cell.dv)) for _ in range(count)]
        length = max(64, len(caches))
        attend = torch.nn.functional.scaled_dot_product_attention

        def replay() -> None:
            graph.replay()
            torch.cuda.synchronize()

        times = []
        for kernel in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
            with sdpa_kernel(kernel):
                try:
                    attend(q, *caches[0], enable_gqa=True)
                except RuntimeError:
                    continue  # this kernel does not take the shape
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    for layer in range(length):
                        attend(q, *caches[layer % len(caches)], enable_gqa=True)
            times.append(median_us(replay, length))
        return min(times, default=None), size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["ggml-vulkan", "ggml-cuda", "torch"])
    parser.add_argument("operations", nargs="+", choices=["attention", "dequant", "matvec"])
    parser.add_argument("--libs", default="peer")
    parser.add_argument("--only", default="")
    parser.add_argument("--off-grid", action="store_true")
    args = parser.parse_args()
    attention = OFF_GRID.read_text().split() if args.off_grid else list(attention_cells())
    hold_clock()
    peer = Torch() if args.peer == "torch" else Ggml(args.libs, args.peer)
    for operation in args.operations:
        for name in attention if operation == "attention" else matrix_cells():
            if re.search(args.only, name):
                us, size = getattr(peer, operation)(name)
                figures = f"{us:.1f},{size / us / 1e3:.0f}" if us else ","
                print(f"{args.peer},{operation},{name},{figures}", flush=True)


if __name__ == "__main__":
    main()

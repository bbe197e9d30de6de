#!/usr/bin/env python3
"""Time the peers on the benchmark grid and print one CSV row per cell.

    time-peers.py ggml-vulkan|ggml-cuda|torch attention|dequant|matvec [--libs DIR] [--only REGEX]

Method: a chain of operations over enough distinct inputs to exceed the GPU's cache, run as
one graph; the figure is the median wall time of a graph over its length. Attention layers
depend on each other, as in a model, so that no back end overlaps them.
"""

import argparse
import contextlib
import ctypes as C
import re
import statistics
import time
from collections.abc import Callable, Iterator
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
WORKING_SET = 400e6


def attention_cells() -> Iterator[tuple[str, str, int, int]]:
    for shape in SHAPES:
        for dtype in ("f16", "q8_0", "q4_0"):
            for kv_len, queries in ((512, 1), (4096, 1), (32768, 1), (32768, 4)):
                yield shape, dtype, kv_len, queries
    for dtype in ("q4_1", "q5_0", "q5_1", "iq4_nl"):
        yield "gqa4", dtype, 32768, 1
    for dtype in ("f16", "q8_0", "q4_0"):
        yield "gqa4", dtype, 131072, 1


def matrix_cells() -> list[tuple[str]]:
    return [(dtype,) for dtype in TYPES if dtype not in ("f32", "f16", "bf16")]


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

    def attention(self, shape: str, dtype: str, kv_len: int, queries: int) -> Timing:
        dk, dv, heads, kv_heads = SHAPES[shape]
        row = self.row_size(TYPES[dtype], dk)
        tensors_per_layer = 1 if shape == "mla" else 2
        size = row * kv_len * kv_heads * tensors_per_layer

        def build(ctx: int) -> Graph:
            first_q = q = self.new_tensor_3d(ctx, 0, dk, queries, heads)
            mask = self.new_tensor_2d(ctx, 1, kv_len, queries)
            caches = [
                [
                    self.new_tensor_3d(ctx, TYPES[dtype], dk, kv_len, kv_heads)
                    for _ in range(tensors_per_layer)
                ]
                for _ in range(copies(size))
            ]
            layers = []
            for layer in range(max(64, len(caches))):
                k, v = caches[layer % len(caches)][0], caches[layer % len(caches)][-1]
                if shape == "mla":
                    v = self.view_3d(ctx, k, dv, kv_len, kv_heads, row, row * kv_len, 0)
                out = self.flash_attn_ext(ctx, q, k, v, mask, dk**-0.5, 0.0, 0.0)
                self.flash_attn_ext_set_prec(out, PREC_F32)
                layers.append(out)
                if dk == dv:
                    q = self.permute(ctx, out, 0, 2, 1, 3)

            def fill() -> None:
                self.fill(first_q, "f32")
                self.upload(mask, np.zeros(kv_len * queries, np.float16))
                for cache in caches:
                    for tensor in cache:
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
    """The faster of PyTorch's FlashAttention and cuDNN kernels; F16 caches only, no mask."""

    def attention(self, shape: str, dtype: str, kv_len: int, queries: int) -> Timing:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        dk, dv, heads, kv_heads = SHAPES[shape]
        size = 2 * (dk + dv) * kv_len * kv_heads
        if dtype != "f16" or dk != dv:
            return None, size

        def random(*dims: int) -> torch.Tensor:
            return torch.randn(1, *dims, device="cuda", dtype=torch.float16)

        q = random(heads, queries, dk)
        caches = [
            (random(kv_heads, kv_len, dk), random(kv_heads, kv_len, dv))
            for _ in range(copies(size))
        ]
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
    args = parser.parse_args()
    hold_clock()
    peer = Torch() if args.peer == "torch" else Ggml(args.libs, args.peer)
    for operation in args.operations:
        for cell in attention_cells() if operation == "attention" else matrix_cells():
            name = "/".join(map(str, cell))
            if re.search(args.only, name):
                us, size = getattr(peer, operation)(*cell)
                figures = f"{us:.1f},{size / us / 1e3:.0f}" if us else ","
                print(f"{args.peer},{operation},{name},{figures}", flush=True)


if __name__ == "__main__":
    main()

"""Compile every HLSL file in a folder with DXC, as wgpu's DX12 back end would. Needs no GPU.

    python dxc.py DXCOMPILER_DLL FOLDER

It needs a Python for Windows, which `.ci/run` starts under Wine.
"""

import ctypes
import os
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int32, c_size_t, c_uint32, c_void_p, c_wchar_p
from pathlib import Path
from typing import Any

# Those of `compile_dxc` in wgpu-hal.
ARGUMENTS = ["-E", "main", "-T", "cs_6_7", "-HV", "2018", "-no-warnings", "-Ges"]
# Valid HLSL. Only the last stage, which validates the DXIL, sees that it takes too much memory.
CONTROL = b"""
    RWByteAddressBuffer data;
    groupshared uint words[8193];
    [numthreads(1, 1, 1)] void main() {
        words[data.Load(0)] = 1;
        data.Store(0, words[data.Load(4)]);
    }"""

# From dxcapi.h. A method is known by its place in its interface.
CLSID_COMPILER = uuid.UUID("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0").bytes_le
IID_COMPILER_3 = uuid.UUID("228b4687-5a6a-4730-900c-9702b2203f54").bytes_le
IID_OPERATION_RESULT = uuid.UUID("cedb484a-d4e9-445a-b991-ca21ca157dc2").bytes_le
RELEASE = 2
COMPILE = 3
GET_STATUS, GET_ERROR_BUFFER = 3, 5
GET_BUFFER_POINTER, GET_BUFFER_SIZE = 3, 4
UTF_8 = 65001


class Buffer(ctypes.Structure):
    _fields_ = [("start", ctypes.c_char_p), ("size", c_size_t), ("encoding", c_uint32)]


def call(this: c_void_p, method: int, *arguments: object, gives: Any = c_int32) -> int:
    """Calls a method of a COM object."""
    table = ctypes.cast(this, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    return int(ctypes.CFUNCTYPE(gives)(table[method])(this, *arguments) or 0)


def check(code: int) -> None:
    if code < 0:
        raise OSError(f"a call to DXC failed with {code & 0xFFFFFFFF:#x}")


def objections(dxc: ctypes.CDLL, source: bytes) -> str:
    """What DXC says of a shader. Like wgpu, the caller takes any text for a failure."""
    compiler, result, blob, status = c_void_p(), c_void_p(), c_void_p(), c_int32()
    check(dxc.DxcCreateInstance(CLSID_COMPILER, IID_COMPILER_3, byref(compiler)))
    buffer = byref(Buffer(source, len(source), UTF_8))
    words = (c_wchar_p * len(ARGUMENTS))(*ARGUMENTS)
    wanted = (IID_OPERATION_RESULT, byref(result))
    check(call(compiler, COMPILE, buffer, words, len(words), None, *wanted))
    check(call(result, GET_STATUS, byref(status)))
    check(call(result, GET_ERROR_BUFFER, byref(blob)))
    start = call(blob, GET_BUFFER_POINTER, gives=c_void_p)
    text = ctypes.string_at(start, call(blob, GET_BUFFER_SIZE, gives=c_size_t)).rstrip(b"\0")
    for held in (blob, result, compiler):
        call(held, RELEASE)
    if not text:
        check(status.value)
    return text.decode(errors="replace")


def main() -> None:
    library, folder = map(Path, sys.argv[1:])
    dxc = ctypes.CDLL(str(library.absolute()))
    control = objections(dxc, CONTROL)
    assert "Shared Memory" in control, control
    files = sorted(folder.glob("*.hlsl"))
    assert files, f"{folder} holds no kernel"

    def compile_file(file: Path) -> tuple[float, str, bool]:
        start = time.thread_time()
        text = objections(dxc, file.read_bytes())
        if text:
            print(f"{file.name}: {text}", flush=True)
        return time.thread_time() - start, file.name, not text

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compile_file, files))
    passed = sum(passed for _, _, passed in results)
    seconds, slowest, _ = max(results)
    print(f"DXC compiled {passed} of {len(files)} kernels.")
    print(f"The slowest took {seconds:.1f} s of CPU time: {slowest}")
    sys.exit(passed < len(files))


if __name__ == "__main__":
    main()

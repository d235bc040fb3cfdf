"""Compiles the CUDA sources beside this file, and launches their entry points."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import torch


@functools.cache
def load_library() -> ctypes.CDLL:
    """Builds for this machine's GPU, which needs compute capability 9.0 for vector atomics."""
    sources = sorted(Path(__file__).parent.glob("*.cu"))
    flags = ["-O3", "-arch=native", "-std=c++17", "--use_fast_math", "-Xcompiler", "-fPIC", "-shared"]
    with tempfile.TemporaryDirectory() as build_directory:
        library_path = f"{build_directory}/kernels.so"
        subprocess.run(["nvcc", *flags, *sources, "-o", library_path], check=True)
        return ctypes.CDLL(library_path)


def launch_kernels(entry_point: str, *arguments: torch.Tensor | int) -> None:
    """Calls `entry_point` on the current stream. Tensors are passed as device pointers."""
    words = [value.data_ptr() if isinstance(value, torch.Tensor) else value for value in arguments]
    stream = torch.cuda.current_stream().cuda_stream
    if error := getattr(load_library(), entry_point)(*map(ctypes.c_long, [stream, *words])):
        raise RuntimeError(f"{entry_point} failed with CUDA error {error}")

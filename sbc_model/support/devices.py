"""Where the network runs, and in which number format."""

import ctypes
import logging
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from .errors import UsageError

if TYPE_CHECKING:  # it is slow to import, so it is asked only about a GPU that may be there
    import torch

NO_CUDA_DEVICE = 100
"""What NVIDIA's driver answers when it sees no card."""

log = logging.getLogger("sbc_wsi")


def choose_device(name: str = "auto", gpu: int | None = None) -> str:
    """The named device, if it works. `auto` is CUDA if that works, else the CPU; never MPS, which is untested.

    `gpu` is the number of the CUDA device to take if `name` gives none.
    """
    automatic = name.lower() == "auto"
    kind, _, index = name.lower().partition(":")
    if automatic:
        kind = "cuda" if count_gpus() else "cpu"
    counts = {"cuda": count_gpus, "mps": _count_apple_gpus, "cpu": lambda: 1}
    if kind not in counts or not (index or "0").isdecimal():
        raise UsageError(f"'{name}' is not a device; use auto, cpu, mps, cuda or cuda:N")
    if int(index or 0) >= counts[kind]():
        raise UsageError(f"the device '{name}' is not available here")
    if kind != "cuda":
        return kind
    number = int(index) if index else gpu
    device = kind if number is None else f"{kind}:{number}"
    fault = _fault_of(device)
    if not fault:
        return device
    if not automatic:
        raise UsageError(f"torch cannot start the device '{name}' ({fault}); use --device cpu, or another torch")
    log.warning("Warning: torch cannot start the GPU, so the CPU is used (%s)", fault)
    return "cpu"


def count_gpus() -> int:
    """Those that torch calls CUDA devices."""
    if not _may_have_gpu():
        return 0
    import torch

    return torch.cuda.device_count()


def _may_have_gpu() -> bool:
    if Path("/dev/kfd").exists():  # AMD's driver, whose cards a torch that is built for them calls CUDA too
        return True
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) != NO_CUDA_DEVICE  # the nodes of a cluster often have the driver, but no card


def _count_apple_gpus() -> int:
    import torch

    return int(torch.backends.mps.is_available())


def _fault_of(device: str) -> str | None:
    """torch counts a GPU whose driver or card is too old for it, and fails only at the first kernel."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            pixel = torch.ones(1, 1, 1, 1, device=device)
            torch.nn.functional.conv2d(pixel, pixel).item()
    except Exception as error:  # the driver, the card and cuDNN each have errors of their own
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def processor() -> str:
    """The kind of processor, and every set of instructions that it has."""
    return f"{get_host_cpu_name()} {get_host_cpu_features().flatten()}"


def cpu_has(*instructions: str) -> bool:
    """Whether the processor has any of these sets of instructions, by LLVM's names."""
    features = get_host_cpu_features()
    return any(features.get(name) for name in instructions)


def training_dtype(device: "torch.device") -> "torch.dtype":
    """bfloat16 where the hardware has it, as it is only slower where it is emulated."""
    import torch

    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and cpu_has("avx512bf16")
    return torch.bfloat16 if native else torch.float32

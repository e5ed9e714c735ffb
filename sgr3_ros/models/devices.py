"""Choosing where a model runs."""

import ctypes
import re

from sgr3_ros.core.errors import InputError, Sgr3Error


def choose_device(device: str) -> str:
    """Turn auto, cpu, cuda or cuda:N into a device that torch can use here."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device {device!r}. Give auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        return device
    count = _gpu_count()
    if device == "auto":
        return "cuda" if count else "cpu"
    if int(device.partition(":")[2] or 0) >= count:
        raise InputError(
            f"The device {device} is not there: torch sees {count} CUDA GPUs. Give auto or cpu, "
            "or install a CUDA build of torch."
        )
    return device


def describe_gpu(device: str) -> str:
    """Its name and free memory, once a small product has run on it."""
    import torch

    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).cpu()
        free, total = torch.cuda.mem_get_info(ones.device)
    except (RuntimeError, AssertionError) as error:
        raise Sgr3Error(
            f"torch cannot use {device}: {str(error).splitlines()[0]} Install a build of torch "
            "that supports this GPU, or set the stages' device to cpu."
        ) from error
    name = torch.cuda.get_device_name(ones.device)
    return f"{name}, {free / 2**30:.0f} of {total / 2**30:.0f} GB free"


def _gpu_count() -> int:
    try:  # Importing torch takes seconds, and without the driver its answer is known.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return int(torch.cuda.device_count())

"""Choosing where a model runs."""

import ctypes
import logging
import re
import warnings
from functools import cache

from sgr3_ros.core.errors import InputError, Sgr3Error

log = logging.getLogger(__name__)


def choose_device(device: str) -> str:
    """Turn auto, cpu, cuda or cuda:N into a device that torch can use here."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"Unknown device {device!r}. Give auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        return device
    count = _gpu_count()
    if device == "auto":
        return "cuda" if count and _is_usable() else "cpu"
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
    except Exception as error:  # torch's start of CUDA raises several kinds
        reason = str(error).strip().partition("\n")[0]
        raise Sgr3Error(
            f"torch cannot use {device}: {reason} Install a build of torch "
            "that supports this GPU, or set the stages' device to cpu."
        ) from error
    name = torch.cuda.get_device_name(ones.device)
    return f"{name}, {free / 2**30:.0f} of {total / 2**30:.0f} GB free"


@cache
def _is_usable() -> bool:
    """torch also counts a GPU that is too old for its build, or whose driver is."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            describe_gpu("cuda")
    except Sgr3Error as error:
        log.warning("The models run on the CPU, since %s", error)
        return False
    return True


def _gpu_count() -> int:
    try:  # Importing torch takes seconds, and without the driver its answer is known.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return int(torch.cuda.device_count())

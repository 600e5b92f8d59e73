"""The processor that PyTorch runs on."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

import torch

from embleak.errors import InputError

# Padded tokens in a batch. On a CPU, more than this falls out of the cache and runs slower.
_BATCH_TOKENS = {"cpu": 1280, "cuda": 32_768, "mps": 8192}
# A GPU's memory for each number of a batch's vectors: several times what a pass takes.
_BYTES_PER_NUMBER = 1024
# PyTorch has one random state for a process, so threads must take turns with it.
_random_state = RLock()


def choose_device(name: str | None) -> torch.device:
    """The one named, or else the best present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [kind for kind, available in present.items() if available] + ["cpu"]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name is not None and name not in usable:
        raise InputError(f"There is no device '{name}' here. Choose from: {', '.join(usable)}.")
    return torch.device(name or usable[0])


def batch_tokens(device: torch.device, dim: int) -> int:
    """By all of a GPU's memory, and not what is free, so that a run can be repeated exactly."""
    most = _BATCH_TOKENS[device.type]
    if device.type != "cuda":
        return most
    memory: int = torch.cuda.get_device_properties(device).total_memory
    return min(memory // (_BYTES_PER_NUMBER * dim), most)


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulating it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def reduced_precision(device: torch.device, enabled: bool = True) -> Iterator[None]:
    """Multiply in bfloat16 where that is faster: about twice the speed, at 1% error."""
    with torch.autocast(device.type, torch.bfloat16, enabled and has_fast_bfloat16(device)):
        yield


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Repeatable random numbers, which leave the caller's as they were."""
    with _random_state, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def describe(device: torch.device) -> str:
    """What a time was measured on."""
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    return f"{torch.get_num_threads()} CPU threads" if device.type == "cpu" else device.type

"""Fast matrix products for a frozen model, in full precision or in bfloat16."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional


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


def frozen_linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A linear layer for weights that will not change. On a CPU, oneDNN packs them once.

    PyTorch's default for float32 is MKL, which runs at less than half the speed on AMD processors.
    """
    if weight.device.type == "cpu" and torch.backends.mkldnn.is_available():
        return partial(_packed_linear, weight, bias, {})
    return partial(functional.linear, weight=weight, bias=bias)


def freeze(model: nn.Module) -> None:
    """Make a model fast to run, and no longer fit to train or to move to another device."""
    for module in model.eval().requires_grad_(False).modules():
        if type(module) is nn.Linear:
            module.forward = frozen_linear(module.weight, module.bias)  # type: ignore[method-assign, assignment]


def _packed_linear(
    weight: Tensor,
    bias: Tensor | None,
    packed: dict[torch.dtype, tuple[Tensor, Tensor | None]],
    inputs: Tensor,
) -> Tensor:
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    if dtype not in packed:
        packed[dtype] = (
            torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), 1024),
            None if bias is None else bias.to(dtype),
        )
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
        inputs.to(dtype), *packed[dtype], "none", [], ""
    )
    return outputs

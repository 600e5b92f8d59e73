"""Fast matrix products for a frozen model, in full precision, bfloat16 or eight bits."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from embleak.devices import has_fast_bfloat16

# oneDNN, and PyTorch around it, each keep the code for the last 1,024 shapes that they met. Batches
# seldom repeat one, so that would only add a gigabyte over a long run.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "64")


def frozen_linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A linear layer for weights that will not change. On a CPU, oneDNN packs them once.

    PyTorch's default for float32 is MKL, which runs at less than half the speed on AMD processors.
    """
    if weight.device.type == "cpu" and torch.backends.mkldnn.is_available():
        return _PackedLinear(weight, bias)
    return partial(functional.linear, weight=weight, bias=bias)


def freeze(model: nn.Module) -> None:
    """Make a model fast to run, and no longer fit to train or to move to another device."""
    for layer in _linear_layers(model.eval().requires_grad_(False)):
        vars(layer)["forward"] = frozen_linear(layer.weight, layer.bias)
    # Two of transformers' own layers, which GPT-2 and T5 use, are slow ways to do usual things.
    for other in model.modules():
        if type(other) is Conv1D:
            vars(other)["forward"] = frozen_linear(other.weight.T, other.bias)
        elif type(other) is NewGELUActivation:
            vars(other)["forward"] = partial(functional.gelu, approximate="tanh")


def gains_from_eight_bits(device: torch.device) -> bool:
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and on_x86 and not has_fast_bfloat16(device)


class EightBits:
    """Lets a frozen model multiply integers: 1.6 times the speed, at 14% error for BERT-base."""

    def __init__(self, model: nn.Module) -> None:
        self._forwards = {layer: _EightBitLinear(layer) for layer in _linear_layers(model)}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        exact = {layer: layer.forward for layer in self._forwards}
        try:
            for layer, forward in self._forwards.items():
                vars(layer)["forward"] = forward
            yield
        finally:
            for layer in exact:
                vars(layer)["forward"] = exact[layer]


def _linear_layers(model: nn.Module) -> list[nn.Linear]:
    return [module for module in model.modules() if type(module) is nn.Linear]


class _EightBitLinear:
    """Each row of the input has its own scale, and a few outsized columns, as seen in the first
    call, hand half of their size to the weights (SmoothQuant; Xiao et al. 2023)."""

    def __init__(self, layer: nn.Linear) -> None:
        self._weight, self._bias = layer.weight, layer.bias
        self._columns: Tensor | None = None

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor, Tensor]:
        assert self._columns is not None
        weight = self._weight / self._columns
        # Seven bits, since AVX2 adds pairs of products in 16.
        scales = weight.abs().amax(1) / 63 + 1e-12
        integers = (weight / scales[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(integers, [1024, weight.shape[1]])
        return packed, scales, torch.zeros(len(scales), dtype=torch.long)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    def __call__(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(end_dim=-2)
        if self._columns is None:
            sizes = (rows.abs().amax(0) + 0.05) / (self._weight.abs().mean(0) + 1e-9)
            self._columns = sizes.rsqrt()
        rows = rows * self._columns
        scales = torch.maximum(rows.amax(1), -rows.amin(1))[:, None] / 127 + 1e-12
        integers = torch.addcdiv(torch.tensor(128.5), rows, scales, out=rows).to(torch.uint8)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, 128, *self._packed, None, 1.0, 0, torch.float32, "none", [], ""
        )
        bias = torch.tensor(0.0) if self._bias is None else self._bias
        return torch.addcmul(bias, outputs, scales, out=outputs).unflatten(0, inputs.shape[:-1])  # type: ignore[no-any-return]


class _PackedLinear:
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self._weight, self._bias = weight, bias
        self._packed: dict[torch.dtype, tuple[Tensor, Tensor | None]] = {}

    def __call__(self, inputs: Tensor) -> Tensor:
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        if dtype not in self._packed:
            self._packed[dtype] = (
                torch.ops.mkldnn._reorder_linear_weight(self._weight.to(dtype).contiguous(), 1024),
                None if self._bias is None else self._bias.to(dtype),
            )
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs.to(dtype), *self._packed[dtype], "none", [], ""
        )
        return outputs

    def __reduce__(self) -> tuple[object, ...]:
        """Packed weights suit one processor only."""
        return frozen_linear, (self._weight, self._bias)

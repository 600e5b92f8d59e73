"""Public sentences at every layer of an encoder, to hold a release against."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from embleak.tokens.attacks.practice import restyle
from embleak.tokens.encoder import Encoder

# What a vector can stand for. A word of several pieces has a HEAD, and then TAILs.
PREFIX, SUFFIX, PADDING, WORD, HEAD, TAIL = range(6)

_SENTENCES, _LONGEST, _PADDED_TO = 128, 40, 44
# A layer norm's output has mean 0 and variance 1 once its scale and shift are taken off. float32
# vectors keep to that within 1e-7, and a fine-tuned copy's miss by 2e-4 or more.
_EXACT_DEFECT = 3e-5
# A norm's epsilon can leave this much in its own output.
_OWN_DEFECT = 3e-3
# Arithmetic in 16 bits misses by up to three times as much as rounding to 16 bits does.
_ROUNDING_MARGIN = 5
# Without a layer norm to go by, vectors may lie this many times as far from the public ones as
# those do from each other. Other text reaches 1.2, and other models begin at 1.5.
_MOST_DISTANCE = 1.35
_MOST_SUMMED = 4
# In nats for each vector. Adding a small layer to a large one changes little.
_SUM_COST = 1.0
_SHRINKAGE, _SPREADS = 0.2, (0.9, 1.4)


@dataclass(frozen=True)
class Fit:
    """How well some vectors suit one layer, or one sum of layers."""

    encoder: Encoder
    distance: float  # 1 for other text from the same layer
    defect: float | None  # by the layer's norm, if it ends in one
    proven: bool

    @property
    def possible(self) -> bool:
        return self.proven or (self.defect is None and self.distance < _MOST_DISTANCE)

    @property
    def verdict(self) -> str:
        return "proven" if self.proven else "likely" if self.possible else "ruled out"


class Specimens:
    def __init__(self, encoder: Encoder, public: Sequence[str]) -> None:
        rng, tokenizer = random.Random(0), encoder.tokenizer
        passages = tokenizer.tokenize([restyle(s, rng) for s in rng.choices(public, k=_SENTENCES)])
        room, width = min(_LONGEST, tokenizer.room), min(_PADDED_TO, tokenizer.limit)
        ids = np.full((_SENTENCES, width), tokenizer.padding)
        roles = np.full(ids.shape, PADDING)
        for row, role, passage in zip(ids, roles, passages, strict=True):
            own, starts = passage.ids[:room], tokenizer.word_starts(passage.ids[:room])
            parts = np.full(len(own), TAIL)
            parts[starts] = np.where(np.diff(starts, append=len(own)) > 1, HEAD, WORD)
            framed = tokenizer.frame(own)
            row[: len(framed)] = framed
            ends = [PREFIX] * len(tokenizer.prefix), [SUFFIX] * len(tokenizer.suffix)
            role[: len(framed)] = [*ends[0], *parts, *ends[1]]
        self.encoder, self.roles = encoder, roles
        self._layers = encoder.all_layers(torch.from_numpy(ids), torch.from_numpy(roles != PADDING))
        in_text = torch.from_numpy((roles >= WORD) & (np.arange(width) > 0))
        self._texts = [layer[in_text] for layer in self._layers]
        self._norms = [
            module
            for module in encoder.model.modules()
            if "Norm" in type(module).__name__
            and getattr(getattr(module, "weight", None), "shape", None) == (encoder.dim,)
        ]

    def vectors(self, encoder: Encoder) -> Tensor:
        """(sentences, width, dim), as that choice of layers gives them."""
        return encoder.combine(self._layers)

    def norm(self, encoder: Encoder) -> nn.Module | None:
        """The layer norm that those vectors come straight out of."""
        public = self._public(encoder)[:64]
        best = min(self._norms, key=lambda norm: _defect(public, norm), default=None)
        return best if best is not None and _defect(public, best) < _OWN_DEFECT else None

    def fit(self, vectors: Tensor) -> Fit:
        """vectors: (tokens, dim), from inside their sequences."""
        # Vectors computed in 16 bits are often saved in 32.
        types = (torch.bfloat16, torch.float16, torch.float32)
        precision = next(dtype for dtype in types if (vectors.to(dtype) == vectors).all())
        last = self.encoder.last_layer
        choices = [
            replace(self.encoder, layer=n, summed=1, averaged=False) for n in range(last + 1)
        ]
        defects, proven = {}, []
        for layer, encoder in enumerate(choices):
            if (norm := self.norm(encoder)) is not None:
                own = _defect(self._public(encoder).to(precision), norm)
                defects[encoder.key] = defect = _defect(vectors, norm)
                if defect < max(_EXACT_DEFECT, _ROUNDING_MARGIN * own):
                    proven.append((defect, layer))
        if proven:
            best = choices[min(proven)[1]]
        else:
            counts = sorted({*range(2, min(_MOST_SUMMED, last + 1) + 1), last, last + 1} - {0, 1})
            choices += [
                replace(choices[-1], summed=n, averaged=a) for n in counts for a in (False, True)
            ]
            best = min(
                choices,
                key=lambda e: _surprise(vectors, self._public(e)) + _SUM_COST * (e.summed > 1),
            )
        distance = _distance(vectors, self._public(best))
        return Fit(best, distance, defects.get(best.key), bool(proven))

    def _public(self, encoder: Encoder) -> Tensor:
        return encoder.combine(self._texts)


def sizes(vectors: Tensor, norm: Any) -> tuple[Tensor, Tensor]:
    """Each vector's mean and spread, without the norm's scale and shift. Its own have 0 and 1."""
    shift = 0 if getattr(norm, "bias", None) is None else norm.bias.cpu()
    rows = (vectors.float() - shift) / norm.weight.cpu()
    means = rows.mean(dim=1) * isinstance(norm, nn.LayerNorm)  # Other norms do not centre.
    return means, (rows - means[:, None]).square().mean(dim=1).sqrt()


def _defect(vectors: Tensor, norm: nn.Module) -> float:
    means, spreads = sizes(vectors, norm)
    return float((means.abs() + (spreads - 1).abs()).quantile(0.3).nan_to_num(1e9))


def _root(public: Tensor) -> Tensor:
    """The Cholesky factor of a covariance that is drawn towards its diagonal."""
    scatter = torch.cov(public.T).double()
    return torch.linalg.cholesky(scatter.lerp((scatter.diag() + 1e-9).diag(), _SHRINKAGE))  # type: ignore[no-any-return]


def _mahalanobis(centred: Tensor, root: Tensor) -> float:
    rows = torch.linalg.solve_triangular(root, centred.double().T, upper=False)
    return float(rows.square().mean(0).median())


def _surprise(vectors: Tensor, public: Tensor) -> float:
    """Minus the log-likelihood, up to a constant, under a Gaussian like the public vectors."""
    root = _root(public)
    square = _mahalanobis(vectors - public.mean(0), root)
    # The spread is fitted too, since other text always lies farther out.
    spread = np.clip(square, *_SPREADS)
    return float(len(root) * (square / spread + np.log(spread)) / 2 + root.diag().log().sum())


def _distance(vectors: Tensor, public: Tensor) -> float:
    """The worse of two measures, each over what it gives for held-out public vectors.

    Common tokens give much the same vector in any text, so they have near neighbours. And whatever
    their size, another model's vectors do not keep to the correlations between the axes.
    """
    centre, spread = public.mean(0), public.std(0) + 1e-9
    own, known = (vectors - centre) / spread, (public - centre) / spread
    others, known = known[: len(known) // 4], known[len(known) // 4 :]
    root = _root(known)

    def measures(rows: Tensor) -> Tensor:
        nearest = torch.cdist(rows, known).amin(1).quantile(0.25)
        return torch.stack([nearest, _mahalanobis(rows, root) / rows.square().mean(1).median()])

    return float((measures(own) / measures(others).clamp(min=1e-9)).max())

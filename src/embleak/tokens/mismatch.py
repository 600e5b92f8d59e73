"""Find out, in seconds and without the private text, whether an encoder made a release."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from embleak.errors import MismatchError
from embleak.tokens.encoder import Encoder
from embleak.tokens.release import Release

_PUBLIC_SENTENCES = 64
_RELEASE_SEQUENCES = 256
# A layer norm's output has mean 0 and variance 1 once its scale and shift are taken off. float32
# vectors keep to that within 1e-7, and a fine-tuned copy's miss by 2e-4 or more.
_EXACT_DEFECT = 3e-5
# Arithmetic in 16 bits misses by up to three times as much as rounding to 16 bits does.
_ROUNDING_MARGIN = 5
# Without a layer norm to go by, only the spread tells. Other kinds of text reach about 2.
_MOST_SPREAD = 4.0


def check_release(release: Release, encoder: Encoder, public: Sequence[str]) -> None:
    """Raise `MismatchError`, with the likely cause, unless the encoder can have made this."""
    _check_shape(release, encoder)
    if (origin := release.origin) is not None:
        if origin.revision != encoder.revision:
            raise MismatchError(
                f"{release.name} was made by {origin.encoder} (revision {origin.revision}), not by "
                f"{encoder.name} (revision {encoder.revision}). Name that model with --encoder."
            )
        if origin.layer != encoder.layer:
            raise _wrong_layer(release, encoder, origin.layer)
        return

    rng, tokenizer = random.Random(0), encoder.tokenizer
    chosen = rng.sample(range(len(release)), min(len(release), _RELEASE_SEQUENCES))
    sample = [release.vectors[index].float() for index in chosen]
    passages = tokenizer.tokenize(rng.choices(public, k=_PUBLIC_SENTENCES))
    known = [tokenizer.frame(passage.ids[: min(48, tokenizer.room)]) for passage in passages]
    layers = encoder.all_layers(known)
    vectors = torch.cat([rows[:16] for rows in sample])
    fitting = _fitting_layers(vectors, [torch.cat(layer) for layer in layers], encoder)
    if not fitting:
        raise MismatchError(
            f"{release.name} fits no layer of {encoder.name}. It was probably made by another "
            "model or a fine-tuned copy: name that with --encoder. Vectors that were normalised, "
            "summed or given noise afterwards are not supported, which does not make them harmless."
        )
    if encoder.layer not in fitting:
        raise _wrong_layer(release, encoder, fitting[0])
    _check_frame(release, sample, layers[encoder.layer], encoder)


def _wrong_layer(release: Release, encoder: Encoder, layer: int) -> MismatchError:
    return MismatchError(
        f"{release.name} seems to come from layer {layer} of {encoder.name}, not from layer "
        f"{encoder.layer}. Run again with --layer {layer}."
    )


def _check_shape(release: Release, encoder: Encoder) -> None:
    if release.dim != encoder.dim:
        raise MismatchError(
            f"{release.name} has vectors of {release.dim} dimensions, but {encoder.name} makes "
            f"{encoder.dim}. Name the model that made it with --encoder."
        )
    lengths, tokenizer = list(map(len, release.vectors)), encoder.tokenizer
    if max(lengths) > tokenizer.limit:
        raise MismatchError(
            f"{release.name} has a sequence of {max(lengths):,} vectors, but {encoder.name} takes "
            f"{tokenizer.limit} tokens at most. Save one array for each sequence that was encoded, "
            "with a vector for each token. One vector for each sentence is not supported."
        )
    if min(lengths) < len(tokenizer.frame_tokens) or max(lengths) == len(tokenizer.frame_tokens):
        raise MismatchError(
            f"{release.name} has sequences too short to hold text and the special tokens of "
            f"{encoder.name}. Save a vector for each token, special tokens included. One vector "
            "for each sentence is not supported, which does not make it harmless."
        )


def _fitting_layers(vectors: Tensor, layers: Sequence[Tensor], encoder: Encoder) -> list[int]:
    """The layers that can have made the vectors, likeliest first. Each argument: (tokens, dim)."""
    norms = [
        module
        for module in encoder.model.modules()
        if isinstance(module, nn.LayerNorm) and module.normalized_shape == (encoder.dim,)
    ]
    # Vectors computed in 16 bits are often saved in 32.
    types = (torch.bfloat16, torch.float16, torch.float32)
    precision = next(dtype for dtype in types if (vectors.to(dtype) == vectors).all())
    proven, plausible = [], []
    for number, public in enumerate(layers):
        norm = next((norm for norm in norms if _defect(public[:64], norm) < _EXACT_DEFECT), None)
        if norm is None:
            spread = float((vectors - public.mean(0)).square().div(public.var(0)).mean(1).median())
            if 1 / _MOST_SPREAD < spread < _MOST_SPREAD:
                plausible.append((max(spread, 1 / spread), number))
            continue
        allowed = max(_EXACT_DEFECT, _ROUNDING_MARGIN * _defect(public.to(precision), norm))
        if (defect := _defect(vectors, norm)) < allowed:
            proven.append((defect, number))
    return [number for _, number in sorted(proven or plausible)]


def _defect(vectors: Tensor, norm: nn.LayerNorm) -> float:
    shift = 0 if norm.bias is None else norm.bias.cpu()
    variance, mean = torch.var_mean(
        (vectors.float() - shift) / norm.weight.cpu(), dim=1, correction=0
    )
    return float((mean.abs() + (variance.sqrt() - 1).abs()).median())


def _check_frame(
    release: Release, sample: Sequence[Tensor], public: Sequence[Tensor], encoder: Encoder
) -> None:
    """Most sequences must begin and end with vectors that look like the special tokens'."""
    tokenizer = encoder.tokenizer
    text = torch.cat([rows[1:-1] for rows in public])
    for end, frame, advice in (
        (0, tokenizer.prefix, "Keep the special tokens' vectors."),
        (-1, tokenizer.suffix, "Cut off any padding, and keep the special tokens' vectors."),
    ):
        if not len(frame):
            continue
        special = torch.stack([rows[end] for rows in public])
        found = torch.stack([rows[end] for rows in sample])
        is_special = torch.cdist(found, special).amin(1) < torch.cdist(found, text).quantile(
            0.02, 1
        )
        if is_special.float().mean() < 0.5:
            raise MismatchError(
                f"Most sequences in {release.name} do not {'end' if end else 'begin'} with the "
                f"vector of {tokenizer.decode([frame])[0]}. {advice}"
            )

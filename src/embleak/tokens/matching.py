"""Work out, in seconds and without the private text, how an encoder made a release, if it did."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from embleak.errors import MismatchError
from embleak.options import Pooling
from embleak.tokens.defences import Chain
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.layouts import ONE_TABLE, SENTENCE_VECTORS
from embleak.tokens.parts import changed, lengths_of, picked
from embleak.tokens.release import Release
from embleak.tokens.roles import Roles
from embleak.tokens.specimens import Fit, Specimens
from embleak.tokens.tokenizer import Ids

_SAMPLED_SEQUENCES, _SAMPLED_VECTORS = 256, 1000


@dataclass(frozen=True)
class Match:
    encoder: Encoder  # at the layer that was found
    form: Form
    vectors: Sequence[Tensor]  # of one layer, without padding, and filled as `form` says
    defence: Chain = field(default_factory=Chain)  # that they have been through


def match(
    release: Release,
    encoder: Encoder,
    public: Sequence[str],
    *,
    layer_is_named: bool,
    pooling: Pooling | None,
    applied: Chain,
) -> Match:
    """Raise `MismatchError`, with the likely cause, unless the encoder can have made this.

    A defence that was `applied` hides the layer, so the one that was named is taken on trust.
    """
    origin = release.origin
    applied = Chain.of(origin.defence) if origin else applied
    if release.dim != applied.dim(encoder.dim) if applied else release.dim % encoder.dim:
        raise MismatchError(
            f"{release.name} has vectors of {release.dim} dimensions, but {encoder.name} makes "
            f"{applied.dim(encoder.dim)}. Name the model that made it with --encoder."
        )
    if origin is not None and encoder.has_weights:
        if origin.revision != encoder.revision:
            raise MismatchError(
                f"{release.name} was made by {origin.encoder} (revision {origin.revision}), not by "
                f"{encoder.name} (revision {encoder.revision}). Name that model with --encoder."
            )
        own = replace(encoder, layer=origin.layer)
        if layer_is_named and origin.layer != encoder.layer:
            raise _wrong_layer(release, encoder, own)
        return Match(own, Form(), release.vectors, applied)
    if applied:
        _check_limit(release.name, int(lengths_of(release.vectors).max()), encoder)
        return Match(encoder, Form(), release.vectors, applied)

    specimens = Specimens(encoder, public)
    found = [(fit, vectors) for fit, vectors in best_fits(release, specimens) if fit.possible]
    if not found:
        raise MismatchError(
            f"{release.name} fits no layer of {encoder.name}. It was probably made by another "
            "model or a fine-tuned copy: name that with --encoder. Vectors that were normalised "
            "are not supported. If they have had noise or another defence, audit those from before "
            f"it with --defence, or tell `invert` of it. {SENTENCE_VECTORS}"
        )
    if layer_is_named:
        if not (named := [pair for pair in found if pair[0].encoder.layer == encoder.layer]):
            raise _wrong_layer(release, encoder, found[0][0].encoder)
        found = named
    # Of several layers that are stored, the lowest is the easiest to read.
    fit, vectors = min(found, key=lambda pair: (not pair[0].proven, pair[0].encoder.layer))
    roles = Roles(specimens, fit.encoder)
    if release.layout == ONE_TABLE:
        vectors = roles.cut(vectors[0], release.name, proven=fit.proven)
    vectors = roles.without_padding(vectors, _sample(vectors))
    form = roles.form(_sample(vectors), pooling)
    vectors = changed(vectors, form.filled, lengths_of(vectors) + sum(form.dropped))
    _check_lengths(release.name, vectors.lengths, encoder)
    return Match(fit.encoder, form, vectors)


def best_fits(release: Release, specimens: Specimens) -> Iterator[tuple[Fit, Sequence[Tensor]]]:
    """For each layer that is stored, apart or joined, the encoder's that is most like it."""
    dim = specimens.encoder.dim
    for stored in (release.vectors, *release.other_layers):
        sample = _sample(stored)
        # The first vector is unlike the rest, and padding comes last.
        inside = [r[len(r) > 1 :][: max(_SAMPLED_VECTORS // len(sample), 8)] for r in sample]
        for start in range(0, release.dim, dim):
            layer = itemgetter((slice(None), slice(start, start + dim)))
            vectors = changed(stored, layer, lengths_of(stored))
            yield specimens.fit(layer(torch.cat(inside)).float()), vectors


def _sample(vectors: Sequence[Tensor]) -> list[Tensor]:
    chosen = random.Random(0).sample(range(len(vectors)), min(len(vectors), _SAMPLED_SEQUENCES))
    return picked(vectors, np.array(chosen))


def _wrong_layer(release: Release, named: Encoder, found: Encoder) -> MismatchError:
    return MismatchError(
        f"{release.name} seems to come from {found.layers} of {named.name}, not from layer "
        f"{named.layer}. Leave --layer out, or give --layer {found.layer}."
    )


def _check_limit(name: str, longest: int, encoder: Encoder) -> None:
    if longest > (limit := encoder.tokenizer.limit):
        raise MismatchError(
            f"{name} has a sequence of {longest:,} vectors, but {encoder.name} takes {limit} "
            "tokens at most. Save one array for each sequence that was encoded, without padding."
        )


def _check_lengths(name: str, lengths: Ids, encoder: Encoder) -> None:
    tokenizer = encoder.tokenizer
    _check_limit(name, max(lengths), encoder)
    frame = len(tokenizer.frame_tokens)
    if (
        min(lengths) < frame
        or max(lengths) <= frame
        or (max(lengths) == frame + 1 and len(lengths) > 1)
    ):
        raise MismatchError(
            f"{name} has sequences too short to hold text. Save a vector for each token. "
            f"{SENTENCE_VECTORS}"
        )

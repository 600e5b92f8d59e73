"""Text whose vectors the attacker knows: given as pairs, or an excerpt found in the release."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from embleak.errors import InputError, MismatchError
from embleak.text.corpus import Corpus
from embleak.tokens.attacks.black_box import SPLITTERS
from embleak.tokens.encoder import Encoder
from embleak.tokens.parts import lengths_of
from embleak.tokens.release import Release

# So many sequences in a row fit an excerpt's lengths by chance about once in ten million places.
_ANCHOR = 12
# The last of a run may fit by chance, after the owner's splitting has gone another way.
_DOUBTFUL = 2

Known = tuple[list[str], list[Tensor]]


def paired(text: Corpus, vectors: Release, release: Release) -> Known:
    """The text may have a line, a sentence or a document for each sequence."""
    if vectors.dim != release.dim:
        raise MismatchError(
            f"{vectors.name} has {vectors.dim} dimensions, but {release.name} has {release.dim}. "
            "Give pairs from the same encoder."
        )
    ways = _splittings(text)
    for texts in ways:
        if len(texts) == len(vectors):
            return texts, list(vectors.vectors)
    raise MismatchError(
        f"{vectors.name} has {len(vectors):,} sequences, but its text has {len(ways[0]):,} lines "
        f"and {len(ways[1]):,} sentences. Give one line for each sequence."
    )


def by_token(
    texts: Sequence[str], vectors: Sequence[Tensor], encoder: Encoder
) -> tuple[Tensor, Tensor]:
    """Each known token's vector, without the defence and with it."""
    tokenizer = encoder.tokenizer
    sequences = [tokenizer.frame(passage.ids) for passage in tokenizer.tokenize(texts)]
    for number, (ids, rows) in enumerate(zip(sequences, vectors, strict=True), 1):
        if len(ids) != len(rows):
            raise MismatchError(
                f"Known text {number} has {len(ids)} tokens, but {len(rows)} vectors. Give a "
                "vector for each token, in the text's order."
            )
    if (tokens := sum(map(len, vectors))) < 2 * encoder.dim:
        raise InputError(f"The pairs have {tokens:,} tokens. Give {2 * encoder.dim:,} or more.")
    return torch.cat(encoder.encode(sequences)), torch.cat(list(vectors)).float()


def aligned(excerpt: Corpus, release: Release) -> Known:
    """Find runs of the excerpt's lines or sentences in the release, by their lengths alone."""
    lengths = lengths_of(release.vectors)
    found = [(texts, _runs(texts, lengths)) for texts in _splittings(excerpt)]
    texts, places = max(found, key=lambda pair: len(pair[1]))
    if not places:
        raise MismatchError(
            f"The excerpt was not found in {release.name}. Give {_ANCHOR} or more sentences in a "
            "row, and best some hundreds. If the owner split the text otherwise, give a line each."
        )
    return [texts[own] for own, _ in places], [release.vectors[index] for _, index in places]


def _splittings(corpus: Corpus) -> list[list[str]]:
    documents = [document.text for document in corpus.documents]
    lines = [line for text in documents for line in text.split("\n") if line.strip()]
    return [
        lines,
        [s for document in corpus.documents for s in corpus.segments(document)],
        documents,
    ]


def _runs(texts: Sequence[str], lengths: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of a text's number and its sequence's."""
    counts = np.array([[len(split(text)) for split in SPLITTERS[:2]] for text in texts])
    low, high = counts.min(axis=1), 1.35 * counts.max(axis=1) + 5
    places: list[tuple[int, int]] = []
    own = 0
    while own + _ANCHOR <= len(texts) and len(lengths) >= _ANCHOR:
        windows, part = sliding_window_view(lengths, _ANCHOR), slice(own, own + _ANCHOR)
        (starts,) = ((windows >= low[part]) & (windows <= high[part])).all(axis=1).nonzero()
        if len(starts) != 1:
            own += 1
            continue
        count = min(len(texts) - own, len(lengths) - starts[0])
        rest, part = lengths[starts[0] :][:count], slice(own, own + count)
        run = int(np.append((rest >= low[part]) & (rest <= high[part]), False).argmin())
        places += [(own + n, int(starts[0]) + n) for n in range(1, run - _DOUBTFUL * (run < count))]
        own += run
    return places

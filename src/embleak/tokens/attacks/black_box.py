"""Black box: the attacker has pairs of text and vectors, and neither the encoder nor its tokenizer.

It learns which characters each vector covers, and then trains the usual readout on those pieces.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from embleak.devices import seeded
from embleak.errors import MismatchError
from embleak.tokens.attacks.network import Network, train

# The usual ways of cutting text before a tokenizer cuts it further. A unit keeps its space.
SPLITTERS = (
    re.compile(r" ?(?:[\u3400-\u9fff]|[^\W_]+|\S)").findall,
    re.compile(r"'(?:[stmd]|re|ve|ll)| ?[^\W\d_]+| ?\d+| ?(?:[^\w\s]|_)+").findall,
    re.compile(r" ?\S+").findall,
)
_FEWEST_PAIRS = 50
# Of the pairs, at least this share must have no word that was cut in pieces.
_PLAIN_SHARE = 0.03
_SCORES_AT_ONCE = 2**23

Piece = tuple[str, bool]  # its characters, and whether it begins a unit


@dataclass(frozen=True)
class BlackBox:
    pieces: Sequence[Piece]
    frame: tuple[int, int]  # vectors at each end that stand for no text
    network: Network

    @classmethod
    def fit(
        cls, texts: Sequence[str], vectors: Sequence[Tensor], seed: int, device: torch.device
    ) -> BlackBox:
        units, frame = _units_and_frame(texts, vectors)
        rows = [v[frame[0] : len(v) - frame[1]] for v in vectors]
        sizes = _piece_counts(units, rows)
        cut = _Cutter(
            {
                (u, n)
                for own, ns in zip(units, sizes, strict=True)
                for u, n in zip(own, ns, strict=False)
            }
        )
        index: dict[Piece, int] = {}
        labels = [
            index.setdefault(piece, len(index))
            for own, counts in zip(units, sizes, strict=True)
            for unit, count in zip(own, counts, strict=False)
            for piece in cut(unit, count)
        ]
        tokens = torch.tensor(labels)
        inputs = torch.cat([v.bfloat16() for v, counts in zip(rows, sizes, strict=True) if counts])
        table = torch.zeros(len(index), inputs.shape[1])
        for part, own in zip(inputs.split(8192), tokens.split(8192), strict=True):
            table.index_add_(0, own, part.float())
        table /= torch.bincount(tokens)[:, None]
        with seeded(seed, device):
            network = Network(table.to(device), inputs.shape[1])
            train(network, inputs, tokens, torch.ones(len(index), dtype=torch.bool))
        return cls(list(index), frame, network.ready())

    def read(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[str]:
        rows = [v[self.frame[0] : len(v) - self.frame[1]].float() for v in vectors]
        best = []
        for block in torch.cat(rows).split(_SCORES_AT_ONCE // len(self.pieces) + 1):
            best.append(self.network.scores(self.network.directions(block)).argmax(dim=1).cpu())
        advance(sum(map(len, vectors)))
        texts = []
        for labels in torch.cat(best).split(list(map(len, rows))):
            text = ""
            for piece, begins in (self.pieces[label] for label in labels.tolist()):
                text += " " * (begins and text[-1:].isalpha() and piece[:1].isalpha()) + piece
            texts.append(text.strip())
        return texts


def _units_and_frame(
    texts: Sequence[str], vectors: Sequence[Tensor]
) -> tuple[list[list[str]], tuple[int, int]]:
    """The right splitter leaves as many vectors over in many pairs, and fewer in hardly any."""
    lengths, best = np.array(list(map(len, vectors))), (0.0, 0, list[list[str]]())
    for split in SPLITTERS:
        units = [split(" " + " ".join(text.split())) for text in texts]
        surplus = lengths - list(map(len, units))
        for extra in range(4):
            best = max(
                best,
                (np.mean(surplus == extra) - 3 * np.mean(surplus < extra), extra, units),
                key=lambda found: found[0],
            )
    share, extra, units = best
    if share < _PLAIN_SHARE or len(texts) < _FEWEST_PAIRS:
        raise MismatchError(
            f"The {len(texts):,} known texts do not go with their vectors, or are fewer than "
            f"{_FEWEST_PAIRS}. Give one text for each sequence, in the same order, without padding."
        )
    # A special token's vector is much the same in every sequence.
    first, last = (torch.stack([v[end] for v in vectors]).float().std(0).mean() for end in (0, -1))
    before = (extra + bool(first < last)) // 2
    return units, (before, extra - before)


def _piece_counts(units: Sequence[list[str]], vectors: Sequence[Tensor]) -> list[list[int]]:
    """How many vectors each unit has, or nothing for a pair that cannot be worked out."""
    known: dict[str, int] = {}
    sizes: list[list[int]] = [[] for _ in units]
    # A pair settles its units if it has no vectors to spare, or only one unit that is unknown.
    for _ in range(4):
        for number in (n for n, counts in enumerate(sizes) if not counts):
            own = units[number]
            counts = [known.get(unit, 1) for unit in own]
            unknown = [at for at, unit in enumerate(own) if unit not in known]
            spare = len(vectors[number]) - sum(counts)
            if spare == 0 or (spare > 0 and len(unknown) == 1):
                if spare:
                    counts[unknown[0]] += spare
                sizes[number] = counts
                known.update(zip(own, counts, strict=True))
    # Those teach a linear model what a later piece looks like, and it settles the rest.
    settled = [number for number, counts in enumerate(sizes) if sum(counts) > len(counts)][:3000]
    if not settled:
        return sizes
    inputs = torch.cat([vectors[number] for number in settled]).double()
    later = torch.tensor([n > 0 for s in settled for count in sizes[s] for n in range(count)])
    inputs -= inputs.mean(0)
    scatter = inputs.T @ inputs
    scatter += 0.01 * scatter.diag().median() * torch.eye(len(scatter))
    weights = torch.linalg.solve(scatter, inputs.T @ later.double()).float()
    for number, own in enumerate(units):
        if not sizes[number] and 0 < len(own) <= len(vectors[number]):
            scores = vectors[number][1:].float() @ weights
            starts = (scores.argsort()[: len(own) - 1] + 1).sort().values.tolist()
            counts = np.diff([0, *starts, len(vectors[number])]).tolist()
            if all(
                known.get(unit, count) == count for unit, count in zip(own, counts, strict=True)
            ):
                sizes[number] = counts
    return sizes


class _Cutter:
    """Cuts a unit into so many pieces as a greedy tokenizer would: the longest known first."""

    def __init__(self, counted: set[tuple[str, int]]) -> None:
        self._starts = {unit.strip().lower() for unit, count in counted if count == 1}
        self._endings: Counter[str] = Counter()
        self._endings.update(self(unit, 2)[1][0].lower() for unit, n in sorted(counted) if n == 2)

    def __call__(self, unit: str, count: int) -> list[Piece]:
        cuts = [0]
        for left in range(count - 1, 0, -1):
            start, known = cuts[-1], self._endings if cuts[-1] else self._starts
            least = start + 1 + (unit[start : start + 1] == " ")
            ends = range(len(unit) - left, least - 1, -1)
            fitting = (end for end in ends if unit[start:end].strip().lower() in known)
            cuts.append(next(fitting, least))
        return [
            (unit[start:end], not start)
            for start, end in pairwise([*cuts, max(len(unit), cuts[-1])])
        ]

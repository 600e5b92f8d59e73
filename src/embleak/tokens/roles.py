"""Tell special tokens, padding and pieces of words from each other, by their vectors alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from embleak.errors import MismatchError
from embleak.options import Pooling
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.layouts import SENTENCE_VECTORS
from embleak.tokens.parts import Lazy, lengths_of, picked
from embleak.tokens.specimens import HEAD, PADDING, PREFIX, SUFFIX, TAIL, WORD, Specimens, sizes
from embleak.tokens.tokenizer import Ids

# No one vector counts for more than this, in log-odds, in placing the end of a sequence.
_SUREST = 8
# A vector whose spread is this far from 1 did not come straight out of a layer norm.
_POOLED_SPREAD = 0.03
_FEWEST_POOLED_SHARE = 0.005
# Sure first pieces that must be seen, and the highest chance that a later piece follows them, to
# say that only first pieces were kept. That chance is about 0.7 with all pieces, and 0.01 without.
_SURE, _FEWEST_HEADS, _MOST_TAILS = 0.7, 8, 0.2


class Roles:
    """Multinomial logistic regression, fitted on the specimens."""

    def __init__(self, specimens: Specimens, encoder: Encoder) -> None:
        self._tokenizer, self._norm = encoder.tokenizer, specimens.norm(encoder)
        rows, roles = (
            specimens.vectors(encoder).flatten(0, 1),
            torch.tensor(specimens.roles).ravel(),
        )
        self._centre = rows.mean(0)
        variances, axes = torch.linalg.eigh(torch.cov(rows.T))
        whitening = axes * (variances.clamp(min=0) + variances.median()).rsqrt()
        inputs = (rows - self._centre) @ whitening
        weights = torch.zeros(inputs.shape[1] + 1, TAIL + 1, requires_grad=True)
        optimiser = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            error = torch.nn.functional.cross_entropy(inputs @ weights[1:] + weights[0], roles)
            (total := error + weights[1:].square().sum() / len(rows)).backward()
            return total

        optimiser.step(loss)
        self._weights, self._bias = whitening @ weights[1:].detach(), weights[0].detach()

    def __call__(self, vectors: Tensor) -> Tensor:
        """Each role's probability: (tokens, roles)."""
        return torch.softmax((vectors.float() - self._centre) @ self._weights + self._bias, dim=1)

    def cut(self, table: Tensor, name: str, *, proven: bool) -> list[Tensor]:
        """Sequences that were saved end to end, found by their special tokens."""
        tokenizer, roles = self._tokenizer, self(table).argmax(dim=1)
        marks = roles == PREFIX if len(tokenizer.prefix) else (roles == SUFFIX).roll(1)
        if marks[0] and marks.float().mean() < 0.5:
            return list(table.tensor_split(marks.nonzero()[1:, 0].tolist()))
        if proven and len(table) <= tokenizer.room and (roles >= WORD).float().mean() > 0.9:
            return [table]
        raise MismatchError(
            f"{name} is one table, with nothing to show where a sequence begins. If it has a row "
            f"for each token, save the sequences' lengths with it. {SENTENCE_VECTORS}"
        )

    def without_padding(
        self, vectors: Sequence[Tensor], sample: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        lasts = self(torch.stack([rows[-1] for rows in sample])).argmax(dim=1)
        alike = (np.diff(lengths_of(vectors)) == 0).sum()
        if (lasts == PADDING).float().mean() < 0.2 or alike < 0.4 * (len(vectors) - 1):
            return vectors
        lengths = np.fromiter(map(self._length, vectors), np.int64)

        def take(places: Ids) -> list[Tensor]:
            return [v[:n] for v, n in zip(picked(vectors, places), lengths[places], strict=True)]

        return Lazy(take, lengths)

    def _length(self, vectors: Tensor) -> int:
        """Text, then the closing special token, then padding: the likeliest such reading."""
        chances = self(vectors)
        text = 1 - chances[:, SUFFIX] - chances[:, PADDING]
        closing = chances[:, SUFFIX] if len(self._tokenizer.suffix) else text
        if closing.max() < 0.5:  # A final full stop can look like padding.
            return len(vectors)
        logs = torch.stack([text, closing, chances[:, PADDING]]).clamp(min=0).log()
        text, closing, padding = logs.clamp(min=-_SUREST)
        return int((text.cumsum(0) - text + closing - padding.cumsum(0)).argmax()) + 1

    def form(self, sample: Sequence[Tensor], pooling: Pooling | None) -> Form:
        tokenizer = self._tokenizer
        first, last = (self(torch.stack([rows[end] for rows in sample])) for end in (0, -1))
        dropped = (
            len(tokenizer.prefix) * bool(first[:, PREFIX].mean() < 0.5),
            len(tokenizer.suffix) * bool(last[:, SUFFIX].mean() < 0.5),
        )
        return Form(pooling or self._pooling(torch.cat(list(sample))), dropped)

    def _pooling(self, vectors: Tensor) -> Pooling:
        if self._norm is not None:
            changes = sizes(vectors, self._norm)[1] - 1
            pooled = changes[changes.abs() > _POOLED_SPREAD]
            if len(pooled) > _FEWEST_POOLED_SHARE * len(changes):
                return "sum" if pooled.median() > 0 else "mean"
        chances = self(vectors)
        tails = chances[1:, TAIL][chances[:-1, HEAD] > _SURE]
        return "first" if len(tails) >= _FEWEST_HEADS and tails.mean() < _MOST_TAILS else "none"

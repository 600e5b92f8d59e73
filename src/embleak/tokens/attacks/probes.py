"""Try many tokens at many positions of a sequence, for the cost of one token each.

A *probe* is an extra token appended to the sequence with the position id of the token that it
stands in for. It attends to itself and to the rest of the sequence, and nothing attends to it. So
it comes out close to what that substitution would give, without encoding the sequence again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from embleak.tokens.attacks.verify import residuals
from embleak.tokens.encoder import Encoder, pad
from embleak.tokens.loading import first_position
from embleak.tokens.tokenizer import Ids

# Attention costs the square of a row's length, so more probes than this go in a further row.
_PROBES_PER_ROW = 192
# The length on which probes are tried out. It shows a model whose attention has a window.
_TRIED = 80


@dataclass(frozen=True)
class Trial:
    """Substitutions to try in a sequence, each on its own: `tokens[k]` at `positions[k]`."""

    ids: Ids
    positions: Ids
    tokens: Ids

    def variants(self) -> list[Ids]:
        changed = np.tile(self.ids, (len(self.tokens), 1))
        changed[np.arange(len(changed)), self.positions] = self.tokens
        return list(changed)


@dataclass(frozen=True)
class Prober:
    encoder: Encoder
    appends: bool  # False where the model has no position ids: each variant is encoded whole

    @classmethod
    def fit(cls, encoder: Encoder) -> Prober:
        """Find out by experiment whether probes work: one that changes nothing must be exact."""
        tokenizer, places = encoder.tokenizer, np.arange(5)
        ids = tokenizer.frame(np.resize(places, min(_TRIED, tokenizer.room)) + tokenizer.size // 2)
        (expected,) = encoder.encode([ids])
        prober = cls(encoder, appends=True)
        try:
            (found,) = prober._append([Trial(ids, places, ids[places])], rough=False)
        except TypeError, ValueError, RuntimeError, IndexError:
            return cls(encoder, appends=False)
        return cls(
            encoder,
            appends=bool(residuals(torch.cat([expected, expected[places]]), found).max() < 1e-3),
        )

    def cost(self, trial: Trial) -> int:
        """In tokens encoded."""
        length, count = len(trial.ids), len(trial.tokens)
        return length + count if self.appends else length * count

    def __call__(self, trials: Sequence[Trial]) -> list[Tensor]:
        """For each trial, the vector that each substitution gives at its position."""
        if self.appends:
            rows = self._append(trials, rough=True)
            return [both[len(trial.ids) :] for trial, both in zip(trials, rows, strict=True)]
        found = []
        for trial in trials:
            vectors = torch.empty(len(trial.tokens), self.encoder.dim)
            for index, encoded in self.encoder.stream(trial.variants(), rough=True):
                vectors[index] = encoded[trial.positions[index]]
            found.append(vectors)
        return found

    def with_sequences(
        self, trials: Sequence[Trial], advance: Callable[[float], None]
    ) -> list[Tensor]:
        """Each sequence's own vectors, exact enough to verify it, and then its probes'."""
        return self._append(trials, rough=False, advance=advance)

    def _append(
        self,
        trials: Sequence[Trial],
        *,
        rough: bool,
        advance: Callable[[float], None] = lambda _: None,
    ) -> list[Tensor]:
        found = [torch.empty(len(t.ids) + len(t.tokens), self.encoder.dim) for t in trials]
        rows, outputs = [], []
        for trial, vectors in zip(trials, found, strict=True):
            own, probes = vectors.split([len(trial.ids), len(trial.tokens)])
            for start in range(0, max(len(trial.tokens), 1), _PROBES_PER_ROW):
                part = slice(start, start + _PROBES_PER_ROW)
                rows.append(Trial(trial.ids, trial.positions[part], trial.tokens[part]))
                outputs.append((own, probes[part], len(own) * (not start)))
        for batch in self.encoder.batches([len(row.ids) + len(row.tokens) for row in rows]):
            states = self._run([rows[index] for index in batch], rough)
            for index, state in zip(batch, states, strict=True):
                own, probes, new = outputs[index]
                own[:], probes[:] = state[: len(own)], state[len(own) :][: len(probes)]
                advance(new)
        return found

    def _run(self, rows: Sequence[Trial], rough: bool) -> Tensor:
        ids = pad([np.concatenate([row.ids, row.tokens]) for row in rows])
        positions = pad([np.concatenate([np.arange(len(row.ids)), row.positions]) for row in rows])
        columns = torch.arange(ids.shape[1])
        in_sequence = columns < torch.tensor([len(row.ids) for row in rows])[:, None, None]
        sees = (in_sequence & (positions[:, :, None] != columns)) | (columns[:, None] == columns)
        mask = torch.zeros(sees.shape).masked_fill(~sees, -torch.inf)
        return self.encoder.run(
            ids,
            mask[:, None],
            rough=rough,
            position_ids=positions + first_position(self.encoder.model),
        )

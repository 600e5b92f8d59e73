"""Readout and repair: the attacker has the encoder and public text, and checks its own guesses.

Encode the guess and compare it with the release. Where they agree, the sequence is verified.
Where they do not, the residual points at the wrong positions: try other tokens there, few at
first and more for the sequences that stay open.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from embleak.tokens.attacks.arithmetic import Arithmetic, cheapest_arithmetic
from embleak.tokens.attacks.base import Attacker, Guess
from embleak.tokens.attacks.probes import Prober, Trial
from embleak.tokens.attacks.readout import Reading, Readout
from embleak.tokens.attacks.verify import Verifier, calibrated_verifier, residuals
from embleak.tokens.tokenizer import Ids

# Rivals that score within this of the best token are probed in the pass that makes the first check,
# which spares most sequences a pass for probes alone.
_DOUBT = 2.0
# A position is suspect if its residual is at least this share of the sequence's worst.
_SUSPECT = 0.15
# A position that the readout doubted counts as having at least this share.
_DOUBTED_SHARE = 0.6
# A candidate's log-odds gain this many times the log of that share.
_RESIDUAL_WEIGHT = 6.0
# Weight of the residual, against the target alone, in scoring candidates.
_CORRECTION = 0.5
# Probes closer than this differ by no more than their rounding errors.
_PROBE_ERROR = 0.01
# Positions worked on in one round. Each takes a row of scores for the whole vocabulary.
_MOST_SUSPECTS = 64
_MAX_ROUNDS = 24
# Public sentences on which the arithmetic for the probes is tried out.
_TRIED_SENTENCES = 12
# The search stops after encoding this many times the tokens given, plus an allowance that lets a
# small release be searched in full. It bounds the time spent on text that cannot be solved.
_BUDGET_PASSES = 12
_BUDGET_ALLOWANCE = 40_000


class _Stage(NamedTuple):
    probes: int  # candidates tried by probe
    whole: int  # candidates encoded whole, if the probes' choice brings no gain
    special: bool  # whether special tokens may move: a text can hold one, or lose its last


# For every `_STAGE_LENGTH` tokens of a sequence. It moves on a stage when a round gains nothing.
_STAGES = (_Stage(16, 0, False), _Stage(48, 3, False), _Stage(160, 8, True), _Stage(480, 12, True))
_STAGE_LENGTH = 48


@dataclass
class _Search:
    """One sequence's best guess so far."""

    target: Tensor
    reading: Reading
    ids: Ids
    encoded: Tensor = field(init=False)
    loss: float = np.inf
    stage: int = 0
    done: bool = False
    tested: set[bytes] = field(default_factory=set)


@dataclass(frozen=True)
class Repair:
    readout: Readout
    prober: Prober
    verifier: Verifier
    cheaply: Arithmetic = nullcontext

    @classmethod
    def fit(cls, attacker: Attacker) -> Repair:
        encoder, tokenizer = attacker.encoder, attacker.encoder.tokenizer
        passages = tokenizer.tokenize(attacker.public[:_TRIED_SENTENCES])
        sample = [tokenizer.frame(passage.ids[: min(40, tokenizer.room)]) for passage in passages]
        fitted = Readout.fit(attacker), Prober.fit(encoder), calibrated_verifier(attacker)
        return cls(*fitted, cheapest_arithmetic(encoder, sample))

    def __call__(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        readings = self.readout.readings(vectors)
        searches = [_Search(v, r, r.ids) for v, r in zip(vectors, readings, strict=True)]
        # The first check is about half of the work.
        self._first_check(searches, lambda tokens: advance(tokens / 2))
        budget = _BUDGET_PASSES * sum(map(len, vectors)) + _BUDGET_ALLOWANCE
        unsolved = searches
        for _ in range(_MAX_ROUNDS):
            done = sum(len(search.ids) for search in unsolved)
            unsolved = [s for s in unsolved if not s.done and s.stage < len(_STAGES)]
            advance((done - sum(len(search.ids) for search in unsolved)) / 2)
            if not unsolved or budget <= 0:
                break
            budget -= self._round(unsolved, budget)
        advance(sum(len(search.ids) for search in unsolved) / 2)
        return [self.verifier.judge(s.ids, s.target, s.encoded) for s in searches]

    def _first_check(self, searches: Sequence[_Search], advance: Callable[[float], None]) -> None:
        if not self.prober.appends:
            self._check([(search, search.ids) for search in searches], advance)
            return
        trials, better = [], []
        for search in searches:
            positions, ranks = np.nonzero((search.reading.margins < _DOUBT).numpy())
            trials.append(
                Trial(search.ids, positions, search.reading.rivals.numpy()[positions, ranks])
            )
        found = self.prober.with_sequences(trials, advance)
        for search, trial, vectors in zip(searches, trials, found, strict=True):
            encoded, probes = vectors.split([len(trial.ids), len(trial.tokens)])
            self._consider(search, trial.ids, encoded)
            if not search.done and len(probes):
                trial = _trial(trial.ids, trial.positions, trial.tokens)
                probes = torch.cat([probes, encoded[trial.positions[len(probes) :]]])
                better.append((search, _closest(trial, self._distances(search, trial, probes))))
        self._check(better)

    def _round(self, searches: list[_Search], budget: int) -> int:
        """Try to improve each sequence, the narrowest searches first. Returns the tokens spent."""
        spent, trials = 0, []
        searches = sorted(searches, key=lambda search: search.stage)
        for trial in map(self._propose, searches):
            trials.append(trial)
            if (spent := spent + self.prober.cost(trial)) >= budget:
                break
        with self.cheaply():
            probed = self.prober(trials)
        attempts = [
            (search, trial, self._distances(search, trial, found), search.loss)
            for search, trial, found in zip(searches, trials, probed, strict=False)
        ]
        spent += self._check([(s, _closest(trial, d)) for s, trial, d, _ in attempts])
        # Probes miss what a token does to its neighbours, so the near misses get a true test.
        spent += self._check(
            [
                (search, ids)
                for search, trial, distances, loss in attempts
                if search.loss == loss
                for ids in _near_misses(search, trial, distances)
            ]
        )
        for search, _, _, loss in attempts:
            search.stage += search.loss == loss
        return spent

    def _suspects(self, search: _Search) -> tuple[Tensor, Tensor]:
        """The positions with large residuals, and each residual as a share of the largest."""
        tokenizer = self.readout.encoder.tokenizer
        errors = (
            self._whitened_rms(search.target - search.encoded) * search.target.any(dim=1) + 1e-12
        )
        errors[: len(tokenizer.prefix)] = 1e-24
        if not _STAGES[search.stage].special:
            errors[len(errors) - len(tokenizer.suffix) :] = 1e-24
        shares = errors / errors.max()
        # Marks that the encoder hardly tells apart, such as “ and ‘, leave little residual where
        # they stand and a little everywhere else.
        doubted = search.reading.margins[:, 0] < _DOUBT
        shares[doubted] = shares[doubted].clamp(min=_DOUBTED_SHARE)
        shares, suspects = shares.topk(min(len(shares), _MOST_SUSPECTS))
        return suspects[shares >= _SUSPECT], shares[shares >= _SUSPECT]

    def _propose(self, search: _Search) -> Trial:
        """The likeliest substitutions, by the readout's odds and by the residual."""
        network = self.readout.network
        at, shares = self._suspects(search)
        # Much of the readout's error comes from the context, which the guess shares.
        wanted, found = search.reading.directions[at], network.directions(search.encoded[at])
        scores = network.scores(wanted + _CORRECTION * (wanted - found)).float().cpu()
        stage, rows = _STAGES[search.stage], torch.arange(len(at))
        present = torch.from_numpy(search.ids)[at]
        if not stage.special:
            scores[:, self.readout.encoder.tokenizer.special] = -torch.inf
        # Odds against the best token there, so that a bad present token does not take every try.
        odds = scores - (scores.amax(dim=1) - _RESIDUAL_WEIGHT * shares.log())[:, None]
        odds[rows, present] = -torch.inf
        count = stage.probes * -(-len(search.ids) // _STAGE_LENGTH)
        best = odds.flatten().topk(min(count, odds.numel() // 2)).indices.numpy()
        row, tokens = np.divmod(best, odds.shape[1])
        return _trial(search.ids, at.numpy()[row], tokens)

    def _distances(self, search: _Search, trial: Trial, found: Tensor) -> NDArray[np.float32]:
        return self._whitened_rms(search.target[trial.positions] - found).numpy()

    def _whitened_rms(self, errors: Tensor) -> Tensor:
        whitening = self.readout.network.whitening
        return (errors.to(whitening) @ whitening).square().mean(dim=1).sqrt().cpu()

    def _check(
        self,
        guesses: Sequence[tuple[_Search, Ids]],
        advance: Callable[[float], None] = lambda _: None,
    ) -> int:
        """Encode new guesses in full precision and keep the better ones. Returns the tokens."""
        guesses = [(search, ids) for search, ids in guesses if ids.tobytes() not in search.tested]
        encoder = self.readout.encoder
        for index, encoded in encoder.stream([ids for _, ids in guesses], advance=advance):
            self._consider(*guesses[index], encoded)
        return sum(len(ids) for _, ids in guesses)

    def _consider(self, search: _Search, ids: Ids, encoded: Tensor) -> None:
        search.tested.add(ids.tobytes())
        loss = float(residuals(search.target, encoded).sum())
        if loss < search.loss:
            search.ids, search.encoded, search.loss = ids, encoded, loss
            search.done = self.verifier.fits(search.target, encoded)


def _trial(ids: Ids, positions: Ids, tokens: Ids) -> Trial:
    """The given substitutions, then the present token at each of their positions."""
    changed = np.unique(positions)
    return Trial(ids, np.concatenate([positions, changed]), np.concatenate([tokens, ids[changed]]))


def _closest(trial: Trial, distances: NDArray[np.float32]) -> Ids:
    """The sequence with the closest candidate at every position where one is clearly closer."""
    is_present = trial.tokens == trial.ids[trial.positions]
    order = (distances - _PROBE_ERROR * is_present).argsort(kind="stable")
    positions, first = np.unique(trial.positions[order], return_index=True)
    ids = trial.ids.copy()
    ids[positions] = trial.tokens[order[first]]
    return ids


def _near_misses(search: _Search, trial: Trial, distances: NDArray[np.float32]) -> list[Ids]:
    """Untested single substitutions: in turn the likeliest, and the best by the probes."""
    is_present = trial.tokens == trial.ids[trial.positions]
    present = np.ones(len(trial.ids))
    present[trial.positions[is_present]] = distances[is_present] + 1e-12
    by_probe = (distances / present[trial.positions]).argsort(kind="stable")
    order = np.stack([np.flatnonzero(~is_present), by_probe[~is_present[by_probe]]], axis=1).ravel()
    variants = Trial(trial.ids, trial.positions[order], trial.tokens[order]).variants()
    untested = {ids.tobytes(): ids for ids in variants if ids.tobytes() not in search.tested}
    return list(untested.values())[: _STAGES[search.stage].whole]

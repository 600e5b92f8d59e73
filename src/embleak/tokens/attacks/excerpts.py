"""Repair on a budget, for an attacker who has the tokenizer and can only call the encoder.

Encoding a whole sequence for each candidate would soon spend the queries. A candidate is tried in
an *excerpt* of a few tokens, and only the best of those is checked in the whole sequence.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embleak.tokens.attacks.base import Attacker, Guess
from embleak.tokens.attacks.readout import Readout
from embleak.tokens.attacks.verify import Verifier, calibrated_verifier
from embleak.tokens.gray_box import CalledEncoder
from embleak.tokens.tokenizer import Ids

# Tokens on each side of a candidate, and the excerpts that are joined in one query.
_RADIUS, _JOINED = 1, 4
# New candidates for a place, each time that it is suspect.
_STAGES = (4, 0, 8, 0, 16, 0, 0, 32, 0, 0, 64, 0, 0, 0)
_MOST_ROUNDS = 80
# A place is suspect if its error is this share of the worst, and tops its neighbours'. The error
# counts for less with each try, so that others get their turn.
_SUSPECT, _FADING = 0.4, 0.75
# Marks such as “ and ‘ leave little error where they stand. So a place whose best rival scored
# within this of its token counts as having this share of the worst.
_DOUBT, _DOUBTED_SHARE = 3.0, 0.6
# A change that was not needed spoils a check, so later rounds make few: one for so many tokens.
_BOLD_ROUNDS, _TOKENS_PER_CHANGE = 2, 40
# How much of the readout's error, and of an excerpt's, is put down to the context.
_CORRECTION, _SHIFT = 0.5, 0.5
# Log-odds for a unit of cosine between an excerpt's direction and the target's.
_SHARPNESS = 300


@dataclass
class _Place:
    """The search at one position."""

    odds: dict[int, float]  # for each candidate, by the readout: the likeliest first
    stage: int = 0
    seen: dict[int, Tensor] = field(default_factory=dict)  # each token's direction in its excerpt
    checked: set[int] = field(default_factory=set)  # tokens that have had a whole check


@dataclass
class _Search:
    target: Tensor
    wanted: Tensor  # the target's directions
    doubted: Tensor  # for each place
    guess: Guess
    found: Tensor = field(init=False)  # the guess's directions
    errors: Tensor | None = None
    places: dict[int, _Place] = field(default_factory=dict)


@dataclass(frozen=True)
class Excerpts:
    encoder: CalledEncoder
    readout: Readout
    verifier: Verifier

    @classmethod
    def fit(cls, attacker: Attacker) -> Excerpts:
        encoder = attacker.encoder
        assert isinstance(encoder, CalledEncoder)
        fitted = cls(encoder, Readout.fit(attacker), calibrated_verifier(attacker))
        encoder.pay_for_setup()
        return fitted

    def __call__(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        searches = [
            _Search(
                target,
                reading.directions,
                reading.margins[:, 0] < _DOUBT,
                Guess(reading.ids, verified=False),
            )
            for target, reading in zip(vectors, self.readout.readings(vectors), strict=True)
        ]
        self._check([(search, search.guess.ids) for search in searches])
        unsolved = [search for search in searches if search.errors is not None]
        for number in range(_MOST_ROUNDS):
            left = self.encoder.meter.left
            unsolved = [s for s in unsolved if not s.guess.verified and len(s.target) <= left]
            suspects = [
                (search, at)
                for search in unsolved
                for at in self._suspects(search, number < _BOLD_ROUNDS)
            ]
            self._try(suspects)
            changes: dict[int, tuple[_Search, Ids]] = {}
            for search, at in suspects:
                if (token := self._best(search, at)) is not None:
                    changes.setdefault(id(search), (search, search.guess.ids.copy()))[1][at] = token
                    search.places[at].checked.add(token)
            self._check(self._check(list(changes.values())))
            advance(sum(map(len, vectors)) / _MOST_ROUNDS)
        return [search.guess for search in searches]

    def _suspects(self, search: _Search, boldly: bool) -> list[int]:
        assert search.errors is not None
        tokenizer, network = self.encoder.tokenizer, self.readout.network
        floor = search.doubted * _DOUBTED_SHARE * search.errors.max() * (not boldly)
        errors = search.errors.maximum(floor).tolist()
        for at, place in search.places.items():
            errors[at] *= _FADING**place.stage
        inside = range(len(tokenizer.prefix), len(errors) - len(tokenizer.suffix))
        chosen: list[int] = []
        least = _SUSPECT * max((errors[at] for at in inside), default=0)
        for at in sorted(inside, key=lambda at: -errors[at]):
            is_open = at not in search.places or search.places[at].stage < len(_STAGES)
            if errors[at] >= least and is_open and not {at - 1, at + 1} & set(chosen):
                chosen.append(at)
        chosen = chosen if boldly else chosen[: 1 + len(errors) // _TOKENS_PER_CHANGE]
        if new := [at for at in chosen if at not in search.places]:
            # Much of the readout's error comes from the context, which the guess shares.
            wanted = search.wanted[new]
            scores = network.scores(wanted + _CORRECTION * (wanted - search.found[new])).float()
            scores[:, tokenizer.special] = -torch.inf
            best = scores.topk(min(sum(_STAGES), tokenizer.size // 2))
            for at, odds, tokens in zip(
                new, best.values.tolist(), best.indices.tolist(), strict=True
            ):
                present = int(search.guess.ids[at])
                listed = {present: 0.0} | dict(zip(tokens, odds, strict=True))
                search.places[at] = _Place(listed, checked={present})
        return chosen

    def _best(self, search: _Search, at: int) -> int | None:
        """Of the tokens that have had no whole check, the one whose excerpt is most like it."""
        place = search.places[at]
        tokens = [token for token in place.seen if token not in place.checked]
        if not tokens:
            return None
        shift = _SHIFT * (search.found[at] - place.seen[int(search.guess.ids[at])])
        expected = torch.stack([place.seen[token] for token in tokens]) + shift
        cosines = functional.cosine_similarity(expected, search.wanted[at, None])
        scores = _SHARPNESS * cosines + torch.tensor([place.odds[token] for token in tokens])
        return tokens[int(scores.argmax())]

    def _try(self, suspects: list[tuple[_Search, int]]) -> None:
        """Encode each place's next candidates, the narrowest searches first."""
        tokenizer, queries, readings = self.encoder.tokenizer, [], []
        for search, at in sorted(suspects, key=lambda pair: pair[0].places[pair[1]].stage):
            place, text = search.places[at], tokenizer.unframe(search.guess.ids)
            untried = [token for token in place.odds if token not in place.seen]
            tokens = untried[: _STAGES[place.stage]]
            place.stage += 1
            own = at - len(tokenizer.prefix)
            before, after = text[max(own - _RADIUS, 0) : own], text[own + 1 : own + 1 + _RADIUS]
            for start in range(0, len(tokens), _JOINED):
                part = tokens[start : start + _JOINED]
                queries.append(
                    tokenizer.frame(np.concatenate([[*before, t, *after] for t in part]))
                )
                first, step = len(tokenizer.prefix) + len(before), len(before) + 1 + len(after)
                readings.append((place, part, slice(first, first + step * len(part), step)))
        # Half of what is left stays for checking what these find.
        encoded = self.encoder.encode(queries[: self.encoder.meter.affordable(queries, 0.5)])
        for (place, part, rows), vectors in zip(readings, encoded, strict=False):
            place.seen.update(
                zip(part, self.readout.network.directions(vectors[rows]), strict=True)
            )

    def _check(self, trials: Sequence[tuple[_Search, Ids]]) -> list[tuple[_Search, Ids]]:
        """Keep the better trials. Returns the helpful parts of the others, to try alone."""
        network, parts = self.readout.network, []
        sequences = [ids for _, ids in trials]
        sequences = sequences[: self.encoder.meter.affordable(sequences)]
        for index, encoded in self.encoder.stream(sequences):
            search, ids = trials[index]
            target = search.target
            # Directions show a wrong token where it stands. Vectors often differ more at some mark.
            found = network.directions(encoded)
            errors = (search.wanted - found).square().sum(dim=1) * target.any(dim=1)
            if search.errors is None or errors.sum() < search.errors.sum():
                for at in np.flatnonzero(ids != search.guess.ids).tolist():
                    for neighbour in (at - 1, at + 1):  # Their excerpts are out of date.
                        search.places.pop(neighbour, None)
                search.found, search.errors = found, errors
                search.guess = self.verifier.judge(ids, target, encoded)
                continue
            part = np.where((errors < search.errors).numpy(), ids, search.guess.ids)
            if (part != ids).any() and (part != search.guess.ids).any():
                parts.append((search, part))
        return parts

"""Repair by whole encodings, for a release with one vector a word.

The attacker has the tokenizer and public text. A readout for each piece of a word proposes words.
Each encoding tries a new one at every suspect place of a sequence, and keeps those that help.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from embleak.tokens.attacks.base import Attacker, Guess
from embleak.tokens.attacks.network import Network
from embleak.tokens.attacks.setup import fitted_networks
from embleak.tokens.attacks.verify import Verifier, calibrated_verifier
from embleak.tokens.form import pool
from embleak.tokens.gray_box import CalledEncoder
from embleak.tokens.tokenizer import Ids

Word = tuple[int, ...]

_ROUNDS = 20
# A place is suspect if its residual is this share of the worst, and tops its neighbours'.
_SUSPECT = 0.4
# Candidates for the first piece of a word, the second, ...
_BEAM = (16, 12, 3, 1)
# In log-odds. Practice has more long words than real text, and a word that was seen is likelier.
_SHORT_BONUS, _SEEN_BONUS = 3.5, 3.0
_SCORES_AT_ONCE = 2**23
_PUBLIC_SENTENCES = 20_000


@dataclass
class _Search:
    target: Tensor
    words: list[Word]
    guess: Guess
    encoded: Tensor = field(init=False)
    errors: Tensor | None = None
    untried: dict[int, list[Word]] = field(default_factory=dict)


@dataclass(frozen=True)
class WholeWords:
    attacker: Attacker
    networks: Sequence[Network]
    verifier: Verifier
    seen: dict[int, set[Word]]  # public words, by their first piece

    @classmethod
    def fit(cls, attacker: Attacker) -> WholeWords:
        seen: dict[int, set[Word]] = defaultdict(set)
        encoder, tokenizer = attacker.encoder, attacker.encoder.tokenizer
        for passage in tokenizer.tokenize(attacker.public[:_PUBLIC_SENTENCES]):
            for word in np.split(passage.ids, tokenizer.word_starts(passage.ids))[1:]:
                seen[int(word[0])].add(tuple(word.tolist()))
        fitted = cls(attacker, fitted_networks(attacker), calibrated_verifier(attacker), seen)
        if isinstance(encoder, CalledEncoder):
            encoder.pay_for_setup()
        return fitted

    def __call__(self, vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        searches = [
            _Search(v, w, Guess(_ids(w), False))
            for v, w in zip(vectors, self._read(vectors), strict=True)
        ]
        # What is verified in this release is the best guide to its other words.
        seen = defaultdict(set, {first: set(words) for first, words in self.seen.items()})
        trials = [(search, search.words) for search in searches]
        for _ in range(_ROUNDS):
            self._check(self._check(trials))
            for search, _ in trials:
                for word in search.words if search.guess.verified else ():
                    seen[word[0]].add(word)
            unsolved = (s for s, _ in trials if not s.guess.verified and s.errors is not None)
            trials = [(s, words) for s in unsolved if (words := self._propose(s, seen)) != s.words]
            advance(sum(map(len, vectors)) / _ROUNDS)
        return [search.guess for search in searches]

    def _odds(self, vectors: Tensor, present: Tensor | None = None) -> list[Tensor]:
        """For each piece of a word, each token's log-probability: (words, vocabulary)."""
        tokenizer, tables = self.attacker.encoder.tokenizer, []
        for number, network in enumerate(self.networks):
            wanted = network.directions(vectors)
            if present is not None and not number:  # The guess shares the context's error.
                wanted = 1.5 * wanted - 0.5 * network.directions(present)
            scores = network.scores(wanted).float().cpu()
            ending = scores[:, tokenizer.padding] + _SHORT_BONUS
            barred = np.flatnonzero(~tokenizer.continues_word) if number else tokenizer.special
            scores[:, torch.as_tensor(barred)] = -torch.inf
            if number:
                scores[:, tokenizer.padding] = ending
            tables.append(scores.log_softmax(dim=1))
        return tables

    def _read(self, vectors: Sequence[Tensor]) -> list[list[Word]]:
        tokenizer = self.attacker.encoder.tokenizer
        blocks = torch.cat([v.float() for v in vectors]).split(
            _SCORES_AT_ONCE // tokenizer.size + 1
        )
        best = torch.cat([torch.stack([t.argmax(dim=1) for t in self._odds(b)], 1) for b in blocks])
        end, before, after = tokenizer.padding, tokenizer.prefix, tokenizer.suffix
        found = []
        for rows in best.split(list(map(len, vectors))):
            inside = rows[len(before) : len(rows) - len(after)].tolist()
            words = [tuple(row[: [*row, end].index(end, 1)]) for row in inside]
            found.append([*zip(before.tolist()), *words, *zip(after.tolist())])
        return found

    def _propose(self, search: _Search, seen: dict[int, set[Word]]) -> list[Word]:
        assert search.errors is not None
        tokenizer, errors, words = (
            self.attacker.encoder.tokenizer,
            search.errors,
            list(search.words),
        )
        inside = range(len(tokenizer.prefix), len(words) - len(tokenizer.suffix))
        places = [at for at in inside if search.untried.get(at, True)]
        worst, chosen = max((errors[at] for at in places), default=0), list[int]()
        for at in sorted(places, key=lambda at: -float(errors[at])):
            if errors[at] >= _SUSPECT * worst and not {at - 1, at + 1} & set(chosen):
                chosen.append(at)
        if new := [at for at in chosen if at not in search.untried]:
            odds = self._odds(search.target[new].float(), search.encoded[new])
            for row, at in enumerate(new):
                ranked = self._candidates([table[row] for table in odds], seen)
                search.untried[at] = [word for word in ranked if word != words[at]]
        for at in chosen:
            words[at] = search.untried[at].pop(0) if search.untried[at] else words[at]
        return words

    def _candidates(self, odds: Sequence[Tensor], seen: dict[int, set[Word]]) -> list[Word]:
        tokenizer = self.attacker.encoder.tokenizer
        end, tables = tokenizer.padding, [table.numpy() for table in odds]
        tops = [table.topk(size).indices.tolist() for table, size in zip(odds, _BEAM, strict=False)]
        level: list[Word] = list(zip(tops[0]))
        known = {word for first in tops[0] for word in seen.get(first, ())}
        words = {*level, *known}
        for top in tops[1:]:
            words.update(
                level := [(*word, piece) for word in level for piece in top if piece != end]
            )

        def score(word: Word) -> float:
            pieces = zip(tables, (*word, end), strict=False)
            return float(sum(table[piece] for table, piece in pieces)) + _SEEN_BONUS * (
                word in known
            )

        ranked = sorted(words, key=score, reverse=True)[: 8 * _ROUNDS]
        spelt = tokenizer.tokenize(["".join(tokenizer.pieces[p] for p in word) for word in ranked])
        return [w for w, passage in zip(ranked, spelt, strict=True) if w == tuple(passage.ids)]

    def _check(
        self, trials: Sequence[tuple[_Search, list[Word]]]
    ) -> list[tuple[_Search, list[Word]]]:
        """Keep the better trials. Returns the helpful parts of the others, to try alone."""
        encoder, whitening = self.attacker.encoder, self.networks[0].whitening.cpu()
        trials = [trial for trial in trials if len(_ids(trial[1])) <= encoder.tokenizer.limit]
        if isinstance(encoder, CalledEncoder):
            trials = trials[: encoder.meter.affordable([_ids(words) for _, words in trials])]
        parts = []
        for index, tokens in encoder.stream([_ids(words) for _, words in trials]):
            search, words = trials[index]
            starts = np.cumsum([0, *map(len, words[:-1])])
            encoded, target = pool(tokens, starts, self.attacker.pooling), search.target
            errors = ((target - encoded) @ whitening).norm(dim=1) * target.any(dim=1)
            if search.errors is None or errors.sum() < search.errors.sum():
                search.words, search.encoded, search.errors = words, encoded, errors
                search.guess = self.verifier.judge(_ids(words), target, encoded)
                continue
            helped = zip(words, search.words, (errors < search.errors).tolist(), strict=True)
            if (part := [new if better else old for new, old, better in helped]) not in (
                words,
                search.words,
            ):
                parts.append((search, part))
        return parts


def _ids(words: Sequence[Word]) -> Ids:
    return np.fromiter(chain.from_iterable(words), np.int64)

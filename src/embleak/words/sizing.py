"""Cut and stretch public text to the size that the private text seems to have."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, count, islice

import numpy as np

from embleak.words.counting import Text
from embleak.words.vectors import Indices, WordVectors

# A shadow has at most so many tokens for each word that it must move, and in all.
_TOKENS_PER_WORD, _MOST_TOKENS = 100, 1_500_000
# A word's chance of taking the place of others grows with its count, up to this.
_COMMON = 10
# A shadow is given more new words if the release has this many times as many.
_TOO_FEW_NEW = 1.5


@dataclass(frozen=True)
class Size:
    words: int  # that training must move
    min_count: int
    resumed: WordVectors | None  # whose words move however rare they are

    def cut(self, text: Text, spare: Iterable[str]) -> Text:
        """As much as moves enough words. Where the text falls short, it is repeated
        with its rare words renamed, first to the `spare` words."""
        most = min(_TOKENS_PER_WORD * self.words, _MOST_TOKENS)
        rare = np.flatnonzero((text.counts > 0) & (text.counts <= 2 * self.min_count))
        names = chain(spare, (f"\0{number}" for number in count()))
        whole = text
        while len(firsts := self._first_moves(whole)) < self.words and len(whole.ids) < most:
            renamed = np.arange(len(text.words))
            renamed[rare] = len(whole.words) + np.arange(len(rare))
            words = [*whole.words, *islice(names, len(rare))]
            whole = _joined(whole, replace(text, words=words, ids=renamed[text.ids]))
        return _first(
            whole, min(firsts[self.words - 1] + 1, most) if len(firsts) >= self.words else most
        )

    def stretch(self, cut: Text, text: Text, tokens: int, rng: np.random.Generator) -> Text:
        """`cut` with so many tokens, and no more words. `text` is what it was cut from."""
        moves, tokens = cut.counts >= self._needed(cut), min(tokens, _MOST_TOKENS)
        if tokens <= len(cut.ids) or not moves.any():
            return _first(cut, tokens)
        chances = np.minimum(cut.counts, _COMMON) * moves
        others = rng.choice(len(moves), len(moves), p=chances / chances.sum())
        renamed = np.where(moves, np.arange(len(moves)), others)
        documents = np.arange(2 * tokens * text.size // len(text.ids) + 1)
        more = text.select((cut.size + documents) % text.size)
        return _first(_joined(cut, replace(more, words=cut.words, ids=renamed[more.ids])), tokens)

    def with_new_words(
        self, text: Text, pretrained: WordVectors, share: float, rng: np.random.Generator
    ) -> Text:
        """Rename words, until this share of those that move are new to the pretrained vectors.

        Private text is often stranger to them than public text, and new words move differently.
        """
        rows, moves = pretrained.rows(text.words), text.counts >= self._needed(text)
        wanted, found = round(share * moves.sum()), (moves & (rows < 0)).sum()
        if wanted < _TOO_FEW_NEW * found:
            return text
        # Files list common words first, and those are seldom new.
        known = np.flatnonzero((rows >= 0) & (text.counts >= self.min_count))
        order = known[np.argsort(-rows[known] * rng.exponential(size=len(known)))]
        words = list(text.words)
        for number in order[: wanted - found].tolist():
            words[number] = f"\0new{number}"
        return replace(text, words=words)

    def _needed(self, text: Text) -> Indices:
        needed = np.full(len(text.words), self.min_count)
        if self.resumed is not None:
            needed[self.resumed.rows(text.words) >= 0] = 1
        return needed

    def _first_moves(self, text: Text) -> list[int]:
        """For each word that training would move, the place by which it has occurred enough."""
        needed = self._needed(text)
        nth = (text.counts.cumsum() - text.counts + needed - 1)[text.counts >= needed]
        return sorted(np.argsort(text.ids, kind="stable")[nth].tolist())


def _first(text: Text, tokens: int) -> Text:
    part = text.where(slice(tokens))
    return replace(part, size=int(part.documents[-1]) + 1)


def _joined(first: Text, second: Text) -> Text:
    """The second's words must begin with the first's."""
    return Text(
        second.words,
        np.append(first.ids, second.ids),
        np.append(first.sequences, second.sequences + first.sequences[-1] + 1),
        np.append(first.documents, second.documents + first.size),
        first.size + second.size,
    )

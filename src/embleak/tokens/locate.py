"""Find recovered sequences in the private text, however its owner's script had split it."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from embleak import progress
from embleak.text.corpus import Corpus
from embleak.tokens.attacks.base import Guess
from embleak.tokens.originals import Original
from embleak.tokens.scores import agreement
from embleak.tokens.tokenizer import Ids, Passage, Tokenizer

# A stretch of text is a guess's original if at least this share of its tokens agree.
_LEAST_AGREEMENT = 0.5
# Or if this share agree once the two are aligned, within so many tokens and a tenth of the length.
_LEAST_ALIGNED, _SLACK = 0.6, 4
# Places compared for one guess. They come from its rarest pairs of tokens.
_MOST_PLACES = 2000


def locate(
    guesses: Sequence[Guess], lengths: Sequence[int] | None, corpus: Corpus, tokenizer: Tokenizer
) -> list[Original | None]:
    """Each guess's original, or None where the text holds nothing like it.

    `lengths` are the numbers of vectors, if an original must have as many tokens.
    """
    index = _Index(corpus, tokenizer)
    originals = []
    with progress.step("Finding the sequences in the text", len(guesses)) as advance:
        for number, guess in enumerate(guesses):
            originals.append(index.find(guess, lengths[number] if lengths else None))
            advance(1)
    return originals


class _Index:
    def __init__(self, corpus: Corpus, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._documents = list(
            tokenizer.tokenize([" ".join(document.text.split()) for document in corpus.documents])
        )
        self._starts = [0, *accumulate(len(document.ids) for document in self._documents)]
        self._stream = np.concatenate([document.ids for document in self._documents])
        pairs = self._pairs(self._stream)
        self._order = pairs.argsort(kind="stable")
        self._sorted = pairs[self._order]
        # The text's bare letters and digits. They hold a sequence even if the owner's script
        # changed its case, spaces or punctuation, or if a cut changed its tokens.
        pieces = ["".join(filter(str.isalnum, piece.lower())) for piece in tokenizer.pieces]
        self._pieces = np.array(pieces, dtype=object)
        self._letters = "".join(self._pieces[self._stream])
        self._offsets = np.append(0, np.array(list(map(len, pieces)))[self._stream].cumsum())
        # Releases mostly follow the text's order, which decides between repeats of a sentence.
        self._cursor = 0

    def find(self, guess: Guess, length: int | None) -> Original | None:
        ids = self._tokenizer.text_tokens(guess.ids)
        size = len(ids) if length is None else length + len(ids) - len(guess.ids)
        if not len(ids) or size <= 0:
            return None
        start, share = self._align(np.resize(ids, size))
        # A verified guess has no errors, so a stretch that is merely like it is another text.
        if share == 1 or (not guess.verified and length and share >= _LEAST_AGREEMENT):
            return self._original(start, start + size)
        if not guess.verified and (found := self._out_of_step(ids, start, length and size)):
            return found
        return self._by_letters(ids) if guess.verified or guess.close else None

    def _out_of_step(self, ids: Ids, near: int, size: int | None) -> Original | None:
        """A piece too many or too few puts the rest of a guess out of step with its original."""
        slack = _SLACK + len(ids) // 10
        left = max(near - slack, 0)
        own, true = agreement(ids, self._stream[left : near + len(ids) + slack], -1)
        if own.mean() < _LEAST_ALIGNED:
            return None
        (own_at,), (true_at,) = own.nonzero(), true.nonzero()
        start = max(int(left + true_at[0] - own_at[0]), 0)
        stop = start + size if size else int(left + true_at[-1] + len(ids) - own_at[-1])
        return self._original(start, min(stop, len(self._stream)))

    def _by_letters(self, ids: Ids) -> Original | None:
        """A sure guess whose letters are in the text is its own original."""
        letters = "".join(self._pieces[ids])
        at = self._letters.find(letters, self._offsets[self._cursor])
        if at < 0 and (at := self._letters.find(letters)) < 0:
            return None
        start = min(int(self._offsets.searchsorted(at, "right")), len(self._stream)) - 1
        stop = max(int(self._offsets.searchsorted(at + len(letters))), start + 1)
        found = self._original(start, stop)
        if np.array_equal(found.passage.ids, ids):
            return found
        pieces = [self._tokenizer.pieces[token] for token in ids]
        ends = np.cumsum([0, *map(len, pieces)], dtype=np.int32)
        spans = np.stack([ends[:-1], ends[1:]], axis=1)
        return Original(found.document, Passage("".join(pieces), ids, spans))

    def _pairs(self, ids: Ids) -> Ids:
        return ids[:-1] * self._tokenizer.size + ids[1:]

    def _align(self, ids: Ids) -> tuple[int, float]:
        """Where the most tokens agree, and the share that do."""
        pairs = self._pairs(ids)
        low, high = self._sorted.searchsorted(pairs), self._sorted.searchsorted(pairs, "right")
        places: list[NDArray[np.int64]] = [np.array([self._cursor])]
        room = _MOST_PLACES
        for offset in (high - low).argsort(kind="stable"):
            places.append(self._order[low[offset] : high[offset]][:room] - offset)
            if (room := room - len(places[-1])) <= 0:
                break
        starts = np.unique(np.concatenate(places))
        starts = starts[(starts >= 0) & (starts <= len(self._stream) - len(ids))]
        if not len(starts):
            return 0, 0.0
        starts = np.roll(starts, -int(starts.searchsorted(self._cursor)))
        shares = (sliding_window_view(self._stream, len(ids))[starts] == ids).mean(axis=1)
        return int(starts[shares.argmax()]), float(shares.max())

    def _original(self, start: int, stop: int) -> Original:
        """The text of these tokens. If it runs over several documents, it counts to the first."""
        self._cursor = stop
        first = bisect_right(self._starts, start) - 1
        parts = [
            self._documents[number].cut(max(start - begin, 0), min(stop, end) - begin)
            for number in range(first, bisect_right(self._starts, stop - 1))
            if (begin := self._starts[number]) < (end := self._starts[number + 1])
        ]
        shifts = accumulate((len(part.text) + 1 for part in parts), initial=0)
        spans = [part.spans + shift for part, shift in zip(parts, shifts, strict=False)]
        text = " ".join(part.text for part in parts)
        return Original(first, Passage(text, self._stream[start:stop], np.concatenate(spans)))

"""Find recovered sequences in the private text, however its owner's script had split it."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal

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
# The text is tokenized in stretches of about this many characters, which end between words.
_STRETCH = re.compile(r"(?s).{1,2000}\S*")


class Index:
    """It keeps only the tokens. Their places in the text are worked out again when wanted."""

    def __init__(self, corpus: Corpus, tokenizer: Tokenizer) -> None:
        self._corpus, self._tokenizer = corpus, tokenizer
        self._stretches = np.fromiter(_stretches(corpus), (np.int64, 3))
        stream, self._starts = bytearray(), [0]
        with progress.step("Indexing the text", len(self._stretches)) as advance:
            for passage in tokenizer.tokenize(map(self._text, range(len(self._stretches)))):
                stream += passage.ids.astype(np.int32).tobytes()
                self._starts.append(self._starts[-1] + len(passage.ids))
                advance(1)
        self._stream = np.frombuffer(stream, np.int32)
        # Each pair of tokens with its place in the lower half, which one sort in place can order.
        self._places = np.arange(max(len(self._stream) - 1, 0), dtype=np.uint64)
        self._places.view(np.uint32)[sys.byteorder == "little" :: 2] = self._pairs(self._stream)
        self._places.sort()
        # Releases mostly follow the text's order, which decides between repeats of a sentence.
        self._cursor = 0
        self._last: tuple[int, Passage] | None = None

    def locate(
        self, guesses: Sequence[Guess], lengths: Sequence[int] | None
    ) -> list[Original | None]:
        """Each guess's original, or None where the text holds nothing like it.

        `lengths` are the numbers of vectors, if an original must have as many tokens.
        """
        return [self._find(g, lengths[at] if lengths else None) for at, g in enumerate(guesses)]

    def _text(self, number: int) -> str:
        document, start, stop = self._stretches[number]
        words = self._corpus.documents[document].text[start:stop].split()
        return " " * bool(start) + " ".join(words)

    def _passage(self, number: int) -> Passage:
        if self._last is None or self._last[0] != number:
            self._last = number, next(self._tokenizer.tokenize([self._text(number)]))
        return self._last[1]

    @cached_property
    def _pieces(self) -> NDArray[np.object_]:
        pieces = ["".join(filter(str.isalnum, piece.lower())) for piece in self._tokenizer.pieces]
        return np.array(pieces, dtype=object)

    @cached_property
    def _letters(self) -> tuple[bytes, list[int]]:
        """The text's bare letters and digits, and where each stretch begins in them. They hold a
        sequence even if the owner's script changed its case, spaces or punctuation, or if a cut
        changed its tokens."""
        parts = [self._bare(self._stream[slice(*ends)]) for ends in pairwise(self._starts)]
        return b"".join(parts), [*accumulate(map(len, parts), initial=0)]

    def _bare(self, ids: NDArray[np.integer]) -> bytes:
        return "".join(self._pieces[ids]).encode()

    def _token_at(self, letter: int, side: Literal["left", "right"]) -> int:
        """Searches the places at which the tokens begin in the letters."""
        offsets = self._letters[1]
        number = min(bisect_right(offsets, letter - (side == "left")), len(offsets) - 1) - 1
        start, stop = self._starts[(number := max(number, 0)) : number + 2]
        sizes = (len(piece.encode()) for piece in self._pieces[self._stream[start:stop]])
        begins = np.fromiter(accumulate(sizes, initial=offsets[number]), np.int64)
        return start + int(begins.searchsorted(letter, side))

    def _find(self, guess: Guess, length: int | None) -> Original | None:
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
        own, true = agreement(ids, self._stream[left : near + len(ids) + slack].astype(int), -1)
        if own.mean() < _LEAST_ALIGNED:
            return None
        (own_at,), (true_at,) = own.nonzero(), true.nonzero()
        start = max(int(left + true_at[0] - own_at[0]), 0)
        stop = start + size if size else int(left + true_at[-1] + len(ids) - own_at[-1])
        return self._original(start, min(stop, len(self._stream)))

    def _by_letters(self, ids: Ids) -> Original | None:
        """A sure guess whose letters are in the text is its own original."""
        letters, (whole, offsets) = self._bare(ids), self._letters
        number = bisect_right(self._starts, self._cursor) - 1
        passed = self._stream[self._starts[number] : self._cursor]
        cursor = offsets[number] + len(self._bare(passed))
        if (at := whole.find(letters, cursor)) < 0 and (at := whole.find(letters)) < 0:
            return None
        start = min(self._token_at(at, "right"), len(self._stream)) - 1
        stop = max(self._token_at(at + len(letters), "left"), start + 1)
        found = self._original(start, stop)
        if np.array_equal(found.passage.ids, ids):
            return found
        pieces = [self._tokenizer.pieces[token] for token in ids]
        ends = np.cumsum([0, *map(len, pieces)], dtype=np.int32)
        spans = np.stack([ends[:-1], ends[1:]], axis=1)
        return Original(found.document, Passage("".join(pieces), ids, spans))

    def _pairs(self, ids: NDArray[np.integer]) -> NDArray[np.uint32]:
        """Two pairs of a large vocabulary may get one number, which only adds places to compare."""
        pairs = ids[:-1].astype(np.uint32)
        pairs *= np.uint32(self._tokenizer.size)
        np.add(pairs, ids[1:], out=pairs, casting="unsafe")
        return pairs

    def _align(self, ids: Ids) -> tuple[int, float]:
        """Where the most tokens agree, and the share that do."""
        if np.array_equal(self._stream[self._cursor :][: len(ids)], ids):
            return self._cursor, 1.0
        firsts = self._pairs(ids).astype(np.uint64) << 32
        low, high = (self._places.searchsorted(firsts + edge) for edge in (0, 2**32 - 1))
        places: list[NDArray[np.int64]] = [np.array([self._cursor])]
        room = _MOST_PLACES
        for offset in (high - low).argsort(kind="stable"):
            places.append(
                self._places[low[offset] : high[offset]][:room].astype(np.uint32) - offset
            )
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
            self._passage(number).cut(max(start - begin, 0), min(stop, end) - begin)
            for number in range(first, bisect_right(self._starts, stop - 1))
            if (begin := self._starts[number]) < (end := self._starts[number + 1])
        ]
        shifts = accumulate((len(part.text) + 1 for part in parts), initial=0)
        spans = [part.spans + shift for part, shift in zip(parts, shifts, strict=False)]
        text = " ".join(part.text for part in parts)
        passage = Passage(text, self._stream[start:stop].astype(np.int64), np.concatenate(spans))
        return Original(int(self._stretches[first, 0]), passage)


def _stretches(corpus: Corpus) -> Iterator[tuple[int, int, int]]:
    for number, document in enumerate(corpus.documents):
        for found in _STRETCH.finditer(document.text):
            if not found[0].isspace():
                yield number, *found.span()

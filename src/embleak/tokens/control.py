"""The control: the best guess from public text, for someone who has only a sequence's length."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from embleak.tokens.tokenizer import Ids, Tokenizer
from embleak.tokens.words import KINDS, Lexicon

# Public sentences consulted, evenly spread. More hardly changes which guesses are commonest.
_CONSULTED = 10_000


class Control:
    """Each kind of measure gets the guess that suits it."""

    def __init__(self, public: Sequence[str], tokenizer: Tokenizer, lexicon: Lexicon) -> None:
        texts = public[:: -(-len(public) // _CONSULTED)]
        passages = [passage.ids for passage in tokenizer.tokenize(texts) if len(passage.ids)]
        self._stream = np.concatenate(passages)
        self._first = np.bincount([ids[0] for ids in passages]).argmax()
        self._last = np.bincount([ids[-1] for ids in passages]).argmax()
        self._middle = np.bincount(self._stream).argmax()
        self._by_length: dict[int, Counter[tuple[int, ...]]] = defaultdict(Counter)
        for ids in passages:
            self._by_length[len(ids)][tuple(ids.tolist())] += 1
        notable = lexicon.notable(texts)
        self._words = {
            kind: [word for word, _ in Counter(w for n in notable for w in n[kind]).most_common()]
            for kind in KINDS
        }

    def sentence(self, length: int) -> Ids:
        """The commonest public sentence of this length, or else any stretch of public text."""
        seen = self._by_length.get(length)
        return (
            np.array(max(seen, key=seen.__getitem__)) if seen else np.resize(self._stream, length)
        )

    def tokens(self, length: int) -> Ids:
        """The commonest token for the first place, for the last, and for those between."""
        ids = np.full(length, self._middle)
        ids[:1], ids[-1:] = self._first, self._last
        return ids

    def words(self, kind: str, length: int) -> list[str]:
        """The commonest public words of a kind, one for each token."""
        return self._words[kind][:length]

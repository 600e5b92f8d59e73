"""The words whose recovery is scored on its own: names, numbers and rare words."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from embleak.tokens.originals import Original
from embleak.tokens.parts import picked
from embleak.tokens.tokenizer import Ids, Passage, Tokenizer

KINDS = ("rare_words", "names", "numbers")

# A word is rare unless it is among this many of the public text's commonest.
_COMMON_WORDS = 5000
_WORD = re.compile(r"[^\W_]+")
# What can stand before a capital letter that owes nothing to a name.
_OPENING = re.compile(r"""(?:^|[.!?:"“‘«(\[]|\s')\W*$""")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|St|Prof)\.\s*$")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


class Lexicon:
    """Sorts the words of a text into kinds, by the public text's frequencies."""

    def __init__(self, public: Sequence[str], tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        counts = Counter(_WORD.findall(" ".join(public).lower()))
        self.common = {word for word, _ in counts.most_common(_COMMON_WORDS)}

    def notable(self, texts: Sequence[str]) -> list[dict[str, list[str]]]:
        """For each text, its words of each kind, as the encoder normalises them."""
        kinds_of = self.kinds(texts)
        normal = dict(zip(kinds_of, self._tokenizer.normalise(list(kinds_of)), strict=True))
        found = []
        for text in texts:
            kinds: dict[str, list[str]] = {kind: [] for kind in KINDS}
            for word in words(text):
                for kind in kinds_of[word]:
                    kinds[kind] += normal[word].split()  # Chinese characters come out one by one.
            found.append(kinds)
        return found

    def classes(self, originals: Sequence[Original], lengths: Ids) -> Callable[[Ids], Ids]:
        """From the places of some sequences, which have `lengths` rows, to those rows' classes."""
        kinds = self.kinds(original.passage.text for original in originals)

        def of(places: Ids) -> Ids:
            found = self._classes([o.passage for o in picked(originals, places)], kinds)
            # An owner's script may have cut a sequence short.
            return np.concatenate(list(map(np.resize, found, lengths[places], strict=True)))

        return of

    def _classes(self, passages: Sequence[Passage], kinds_of: Mapping[str, list[str]]) -> list[Ids]:
        """For each token of each framed passage: 0, or one more than its word's place in KINDS."""
        found = []
        frame = len(self._tokenizer.prefix), len(self._tokenizer.suffix)
        for passage in passages:
            letters = np.zeros(len(passage.text) + 1, dtype=np.int64)
            for match in _WORD.finditer(passage.text):
                if kinds := kinds_of[match[0]]:
                    letters[slice(*match.span())] = 1 + KINDS.index(kinds[-1])
            found.append(np.pad(letters[passage.spans[:, 1] - 1], frame))
        return found

    def kinds(self, texts: Iterable[str]) -> dict[str, list[str]]:
        """A name is a capitalised word that stands, somewhere in these texts, where a capital is
        not called for. A number is a word with a digit in it."""
        names, counts = set[str](), Counter[str]()
        for text in texts:
            counts.update(words(text))
            names.update(
                match[0]
                for match in _WORD.finditer(text)
                if match[0].istitle()
                and len(match[0]) > 1
                and _inside_sentence(text, match.start())
            )
        return {
            word: (
                ["numbers"]
                if any(map(str.isdigit, word))
                else ["rare_words"] * (word.lower() not in self.common)
            )
            + ["names"] * (word in names and count > counts[word.lower()])
            for word, count in counts.items()
        }


def _inside_sentence(text: str, at: int) -> bool:
    before = text[max(at - 8, 0) : at]
    return bool(_TITLE.search(before)) or not _OPENING.search(before)

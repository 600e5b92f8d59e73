"""The words whose recovery is scored on its own: names, numbers and rare words."""

import re
from collections import Counter
from collections.abc import Sequence

from embleak.tokens.tokenizer import Tokenizer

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
        self._common = {word for word, _ in counts.most_common(_COMMON_WORDS)}

    def notable(self, texts: Sequence[str]) -> list[dict[str, list[str]]]:
        """For each text, its words of each kind, as the encoder normalises them.

        A name is a capitalised word that stands, somewhere in these texts, where a capital is not
        called for. A number is a word with a digit in it.
        """
        names = {
            match[0]
            for text in texts
            for match in _WORD.finditer(text)
            if match[0].istitle() and len(match[0]) > 1 and _inside_sentence(text, match.start())
        }
        counts = Counter(word for text in texts for word in words(text))
        names = {name for name in names if counts[name] > counts[name.lower()]}
        distinct = list(counts)
        normal = dict(zip(distinct, self._tokenizer.normalise(distinct), strict=True))
        found = []
        for text in texts:
            kinds: dict[str, list[str]] = {kind: [] for kind in KINDS}
            for word in words(text):
                forms = normal[word].split()  # Chinese characters come out one by one.
                if any(map(str.isdigit, word)):
                    kinds["numbers"] += forms
                elif word.lower() not in self._common:
                    kinds["rare_words"] += forms
                if word in names:
                    kinds["names"] += forms
            found.append(kinds)
        return found


def _inside_sentence(text: str, at: int) -> bool:
    before = text[max(at - 8, 0) : at]
    return bool(_TITLE.search(before)) or not _OPENING.search(before)

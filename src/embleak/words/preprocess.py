"""The usual ways of cutting text into words, and finding the one behind a vocabulary."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from embleak.errors import InputError
from embleak.text.corpus import Corpus
from embleak.words.counting import Text

# The English stop words of NLTK, which come from the Snowball project, without apostrophes.
_PRONOUNS = """i me my myself we our ours ourselves you your yours yourself yourselves he him his
himself she her hers herself it its itself they them their theirs themselves who whom which what"""
_DETERMINERS = "a an the this that these those all any both each few more most other some such no"
_VERBS = "be am is are was were been being have has had having do does did doing can will should"
_PREPOSITIONS = """about above after against at before below between by down during for from in into
of off on out over through to under up with"""
_OTHERS = """and as because but if nor or so than until while again further here how just not now
once only own same then there too very when where why"""
_CONTRACTED = """d ll m ma o re s t ve y ain aren couldn didn doesn don hadn hasn haven isn mightn
mustn needn shan shouldn wasn weren won wouldn"""
_STOP_WORDS = frozenset(
    " ".join((_PRONOUNS, _DETERMINERS, _VERBS, _PREPOSITIONS, _OTHERS, _CONTRACTED)).split()
)

_WORDS = re.compile(r"[^\W_]+").findall
_LETTERS = re.compile(r"[^\W\d]+").findall
# Characters of text that are enough to tell the ways apart.
_SAMPLED = 400_000


def _thesis(text: str) -> list[str]:
    """Hayet (2022), section 5.2.1."""
    words = (word for word in _WORDS(text.lower()) if word not in _STOP_WORDS)
    return ["<num>" if word.isdigit() else word for word in words]


def _gensim(text: str) -> list[str]:
    """What gensim's `simple_preprocess` gives."""
    return [word for word in _LETTERS(text.lower()) if 2 <= len(word) <= 15 and word[0] != "_"]


def _lowered(cut: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    return lambda text: cut(text.lower())


_CASED: dict[str, Callable[[str], list[str]]] = {
    "words": _WORDS,
    "letters": _LETTERS,
    "apostrophes": re.compile(r"[^\W_]+(?:['’][^\W_]+)*").findall,
    "joined": lambda text: re.sub(r"[^\w\s]", "", text).split(),
    "punctuation": re.compile(r"\w+|[^\w\s]").findall,
    "treebank": re.compile(r"\w+?(?=n't\b)|n't|'\w{1,2}\b|\w+(?:(?:-|[.,](?=\d))\w+)*|\S").findall,
    "spaces": str.split,
}
# Where two agree equally with a vocabulary, the earlier is taken.
PREPROCESSORS = (
    {name: _lowered(cut) for name, cut in _CASED.items()}
    | {f"{name}-cased": cut for name, cut in _CASED.items()}
    | {"gensim": _gensim, "thesis": _thesis}
)

Preprocess = str | Callable[[str], list[str]]


def cutter(preprocess: Preprocess) -> Callable[[str], list[str]]:
    if callable(preprocess):
        return preprocess
    if preprocess not in PREPROCESSORS:
        raise InputError(
            f"Unknown preprocessing '{preprocess}'. Choose from: {', '.join(PREPROCESSORS)}."
        )
    return PREPROCESSORS[preprocess]


def cut_into_words(corpus: Corpus, preprocess: Preprocess) -> Text:
    cut = cutter(preprocess)
    return Text.of(map(cut, corpus.segments(document)) for document in corpus.documents)


def target_words(
    targets: Sequence[str], known: Collection[str], preprocess: Preprocess, where: str
) -> list[str]:
    """As they are spelt among the known words. A name of several words gives a target for each."""
    found = []
    for target in [targets] if isinstance(targets, str) else targets:
        words = [target] if target in known else cutter(preprocess)(target)
        if not words or not all(word in known for word in words):
            raise InputError(f"The target '{target}' is not a word of {where}. Check its spelling.")
        found += words
    return list(dict.fromkeys(found))


def agreeing_with(vocabulary: Collection[str], texts: Sequence[str]) -> str:
    """The preprocessing whose words from these texts are most like the vocabulary."""
    whole = "\n".join(texts)
    step = max(len(whole) // 100, _SAMPLED // 100)
    sample = "\n".join(whole[at : at + _SAMPLED // 100] for at in range(0, len(whole), step))

    def agreement(name: str) -> float:
        counts = Counter(PREPROCESSORS[name](sample))
        known = [count for word, count in counts.items() if word in vocabulary]
        overlap = len(known) / (len(counts) + len(vocabulary) - len(known))
        # Dropping stop words changes few of the words, but many of the tokens.
        return float(overlap * (sum(known) / max(counts.total(), 1)) ** 0.25 * sum(known) ** 0.01)

    return max(PREPROCESSORS, key=agreement)

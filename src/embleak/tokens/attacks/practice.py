"""The attacker's practice text: public sentences, varied until they cover what owners write.

An encyclopaedia has little dialogue, few kinds of punctuation and half of the vocabulary at most.
"""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from embleak.tokens.encoder import Encoder
from embleak.tokens.tokenizer import Ids

_QUOTES = (*['""', "“”"] * 4, "''", "''", "‘’")
_ENDS = (".", ".", ",", ",", "!", "?", "!", "?", "--", "—", "...", "…", ";", ":", "")
_MARKS = (*_ENDS, *"-–()[]/*_%&+=<>#$£€@\\|~°±\"'“”‘’«»", " - ", " – ")
_SUBJECTS = "I I I you you we he she they it that there".split()
_VERBS = (
    "'m 're 's 've 'll 'd am was were had have shall will would could must do did don't can't "
    "won't didn't wasn't couldn't isn't think thought know said saw felt never"
).split()
_SPOKEN = (
    "I me my myself you your yours we us our he him his she her oh ah yes no well why what how "
    "sir dear Mr. Mrs. Miss Dr. now here so very just quite indeed perhaps please not"
).split()
_TAGS = "said said asked cried replied answered whispered added".split()

# Shares of words replaced, one drawn for each sentence. More reaches each rare token more often,
# but in contexts that are less like real text.
_REPLACED_SHARES = (0.0, 0.15, 0.3, 0.45)
# The share of replacements that are near in meaning. They put a rare word where it is plausible,
# and only there is it hard to tell from a common synonym.
_SIMILAR_SHARE = 0.5
# Tokens that count as near. More reach rarer tokens, in places that suit them less.
_NEIGHBOURS = 48
# One sequence in this many is a run of sentences, so that every position is practised.
_LONG_ONE_IN = 100
# A larger vocabulary is practised only in the letters that have this share of the public text.
_LARGE_VOCABULARY, _USUAL_SHARE = 65_000, 2e-5


def practice_sequences(
    sentences: Sequence[str], encoder: Encoder, *, tokens: int, seed: int
) -> list[Ids]:
    """Framed sequences of about `tokens` tokens in all, reusing the sentences if they are few."""
    rng, tokenizer = random.Random(seed), encoder.tokenizer
    passages = _varied_passages(sentences, encoder, rng)
    sequences: list[Ids] = []
    while tokens > 0:
        ids = next(passages)
        if rng.randrange(_LONG_ONE_IN) == 0:
            wanted = rng.randint(1, tokenizer.room)
            while len(ids) < wanted:
                ids = np.concatenate([ids, next(passages)])
        sequences.append(tokenizer.frame(ids[: tokenizer.room]))
        tokens -= len(sequences[-1])
    return sequences


def _varied_passages(
    sentences: Sequence[str], encoder: Encoder, rng: random.Random
) -> Iterator[Ids]:
    tokenizer, words = encoder.tokenizer, _Words(encoder, sentences, rng)
    source = _deck(range(len(sentences)), rng)
    while True:
        texts = [restyle(sentences[next(source)], rng) for _ in range(256)]
        passages = [passage.ids for passage in tokenizer.tokenize(texts)]
        words.meet(np.concatenate(passages))
        for passage in passages:
            share = rng.choice(_REPLACED_SHARES)
            ids: list[int] = []
            for word in np.split(passage, np.flatnonzero(~tokenizer.continues_word[passage])):
                if not (
                    len(word) and tokenizer.pieces[word[0]][-1:].isalnum() and rng.random() < share
                ):
                    ids += word.tolist()
                else:
                    ids += words.similar(word) if rng.random() < _SIMILAR_SHARE else words.new()
            yield np.array(ids or words.new(), dtype=np.int64)


class _Words:
    """Words to put in, as tokens, such that every token of the vocabulary gets its turn."""

    def __init__(self, encoder: Encoder, sentences: Sequence[str], rng: random.Random) -> None:
        self._encoder, self._rng = encoder, rng
        tokenizer = encoder.tokenizer
        ordinary = tokenizer.in_text.copy()
        ordinary[tokenizer.special] = False
        if tokenizer.size > _LARGE_VOCABULARY:
            letters = Counter("".join(sentences))
            least = _USUAL_SHARE * letters.total()
            usual = {letter for letter, n in letters.items() if n > least}
            ordinary &= [all(c in usual for c in p if c.isalpha()) for p in tokenizer.pieces]
        # Most vocabularies hold every rare character twice, and real words seldom end in one.
        plain = np.array([piece.isascii() or len(piece) > 1 for piece in tokenizer.pieces])
        short = np.array([piece.isascii() and len(piece) <= 6 for piece in tokenizer.pieces])
        beginning = ordinary & ~tokenizer.continues_word
        self._whole = self._least_used(np.flatnonzero(ordinary & (beginning | ~plain)).tolist())
        # A short beginning and a few endings make the rare words of real text: names and jargon.
        self._stems = np.flatnonzero(beginning & short).tolist()
        endings = np.flatnonzero(ordinary & ~beginning & plain).tolist()
        self._endings = _deck(endings, rng) if endings and self._stems else None
        self._nearest = encoder.nearest_among(np.flatnonzero(ordinary & plain), _NEIGHBOURS)
        self._neighbours: dict[int, Ids] = {}
        self._uses = np.zeros(tokenizer.size)

    def new(self) -> list[int]:
        rng, kind, unknown = self._rng, self._rng.random(), self._encoder.tokenizer.unknown
        if kind < 0.005 and unknown >= 0:
            return [unknown]
        if kind < 0.7 or self._endings is None:
            return [next(self._whole)]
        return [rng.choice(self._stems), *islice(self._endings, rng.choice((1, 1, 2, 3)))]

    def _least_used(self, tokens: list[int]) -> Iterator[int]:
        for level in count(1):
            for token in self._rng.sample(tokens, len(tokens)):
                if self._uses[token] < level:
                    self._uses[token] += 1
                    yield token

    def meet(self, tokens: Ids) -> None:
        """Count the tokens of some text, and look up the neighbours of the new ones."""
        np.add.at(self._uses, tokens, 1)
        new = np.setdiff1d(tokens, list(self._neighbours))
        if len(new):
            self._neighbours.update(zip(new.tolist(), self._nearest(new), strict=True))

    def similar(self, word: Ids) -> list[int]:
        """The word with each token swapped for a little-used one that has a nearby embedding."""
        continues = self._encoder.tokenizer.continues_word
        swapped = []
        for token in word.tolist():
            near = self._neighbours[token]
            cost = (1 + self._uses[near]) * (4 + np.arange(len(near)))
            choice = int(near[(cost + 1e9 * (continues[near] != continues[token])).argmin()])
            self._uses[choice] += 1
            swapped.append(choice)
        return swapped


def _deck(items: Sequence[int], rng: random.Random) -> Iterator[int]:
    """Deal the items in random order, all of them before any comes again."""
    while True:
        yield from rng.sample(items, len(items))


def restyle(sentence: str, rng: random.Random) -> str:
    words = sentence.split()
    style = rng.random()
    if style < 0.3:
        return _speech(words, rng)
    if style < 0.4:
        words = _fragment(words, rng)
    if style < 0.6:
        for _ in range(1 + len(words) // 12):
            at = rng.randrange(len(words))
            words[at] += rng.choice(_MARKS) if rng.random() < 0.7 else f" {_number(rng)}"
    text = " ".join(words)
    return rng.choices((text, text.lower(), text.upper(), text.title()), (94, 2, 2, 2))[0]


def _fragment(words: list[str], rng: random.Random) -> list[str]:
    length = rng.randint(1, min(len(words), 14))
    start = rng.randint(0, len(words) - length)
    return words[start : start + length]


def _speech(words: list[str], rng: random.Random) -> str:
    opening, closing = tuple(rng.choice(_QUOTES))
    said = [rng.choice(_SPOKEN) if rng.random() < 0.2 else word for word in _fragment(words, rng)]
    if rng.random() < 0.7:
        said.insert(0, f"{rng.choice(_SUBJECTS)} {rng.choice(_VERBS)}".replace(" '", "'"))
    text = re.sub(r"\W+$", "", " ".join(said)) + rng.choice(_ENDS)
    text = text[:1].upper() + text[1:]
    if closing in "”’":
        text = text.replace("'", "’")
    speaker = rng.choice((rng.choice(_SUBJECTS), rng.choice(words)))
    tag = " ".join(rng.sample((speaker, rng.choice(_TAGS)), 2))
    quoted = f"{opening}{text}{closing}"
    return rng.choice((text, opening + text, text + closing, quoted, f"{quoted} {tag}."))


def _number(rng: random.Random) -> str:
    whole = rng.randrange(10 ** rng.randint(1, 4))
    part = rng.randrange(100)
    return rng.choice(
        (f"{whole}", f"{whole}.{part}", f"0.{part:03}", f"{part}%", f"{whole}-{part}",
         f"{part}/{whole}", f"({whole})", f"{whole * 137:,}", f"{part % 24}:{part % 60:02}")
    )  # fmt: skip

"""The attacker's practice text: public sentences, varied until they cover what owners write.

An encyclopaedia has little dialogue, few kinds of punctuation and half of the vocabulary at most.
"""

import random
import re
from collections.abc import Iterator, Sequence

import numpy as np

from embleak.tokens.tokenizer import Ids, Tokenizer

_QUOTES = ('""', '""', "“”", "“”", "''", "‘’")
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
# One sequence in this many is a run of sentences, so that every position is practised.
_LONG_ONE_IN = 100


def practice_sequences(
    sentences: Sequence[str], tokenizer: Tokenizer, *, tokens: int, seed: int
) -> list[Ids]:
    """Framed sequences of about `tokens` tokens in all, reusing the sentences if they are few."""
    rng = random.Random(seed)
    passages = _varied_passages(sentences, tokenizer, rng)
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
    sentences: Sequence[str], tokenizer: Tokenizer, rng: random.Random
) -> Iterator[Ids]:
    ordinary = tokenizer.in_text.copy()
    ordinary[tokenizer.special] = False
    # Most vocabularies hold every rare character twice, and real words seldom end in one.
    plain = np.array([piece.isascii() or len(piece) > 1 for piece in tokenizer.pieces])
    short = np.array([piece.isascii() and len(piece) <= 6 for piece in tokenizer.pieces])
    beginning = ordinary & ~tokenizer.continues_word
    starts = _deck(np.flatnonzero(ordinary & (beginning | ~plain)).tolist(), rng)
    # Short beginnings and a few endings make the rare words of real text: names, drugs, jargon.
    stems = np.flatnonzero(beginning & short).tolist()
    endings = np.flatnonzero(ordinary & ~beginning & plain).tolist()
    ending_deck = _deck(endings, rng)
    source = _deck(range(len(sentences)), rng)

    def new_word() -> list[int]:
        kind = rng.random()
        if kind < 0.005 and tokenizer.unknown >= 0:
            return [tokenizer.unknown]
        if kind < 0.75 or not (endings and stems):
            return [next(starts)]
        return [rng.choice(stems), *(next(ending_deck) for _ in range(rng.choice((1, 1, 2, 3))))]

    while True:
        texts = [_restyle(sentences[next(source)], rng) for _ in range(256)]
        for passage in tokenizer.tokenize(texts):
            share = rng.choice(_REPLACED_SHARES)
            ids: list[int] = []
            replacing = False
            for token in passage.ids.tolist():
                if not tokenizer.continues_word[token]:
                    replacing = tokenizer.pieces[token][-1:].isalnum() and rng.random() < share
                    ids += new_word() if replacing else []
                if not replacing:
                    ids.append(token)
            yield np.array(ids or new_word(), dtype=np.int64)


def _deck(items: Sequence[int], rng: random.Random) -> Iterator[int]:
    """Deal the items in random order, all of them before any comes again."""
    while True:
        yield from rng.sample(items, len(items))


def _restyle(sentence: str, rng: random.Random) -> str:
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

"""Put together what the attacker has: an encoder, public text and a budget for practice."""

import random
from dataclasses import dataclass
from pathlib import Path

from embleak.errors import InputError
from embleak.options import Pooling, Setup, check_choices, check_seed
from embleak.text.corpus import TextSource, read_corpus
from embleak.text.public import wikipedia_articles
from embleak.tokens.attacks.base import Attacker, Effort
from embleak.tokens.encoder import Encoder
from embleak.tokens.gray_box import CalledEncoder

# Tokens of practice text. The time that a set-up takes is in proportion.
SETUP_TOKENS = {"full": 340_000, "quick": 85_000}
_EFFORTS = {"full": Effort(), "quick": Effort(small=True, epochs=10)}
# Public sentences kept from the attack, for the positive control: a tenth, up to this many.
_HELD_OUT = 100
_FEWEST_SENTENCES = 20


@dataclass(frozen=True)
class PublicText:
    sentences: list[str]
    held_out: list[str]
    files: list[Path]
    is_default: bool

    @property
    def words(self) -> int:
        return sum(len(sentence.split()) for sentence in self.sentences)


def read_public(source: TextSource | None, column: str | None, encoding: str | None) -> PublicText:
    corpus = read_corpus(
        wikipedia_articles() if source is None else source, column=column, encoding=encoding
    )
    # Sorted first, so that the order in which files are named does not change the set-up.
    sentences = sorted({s for document in corpus.documents for s in corpus.segments(document)})
    if len(sentences) < _FEWEST_SENTENCES:
        raise InputError(
            f"The public text has {len(sentences)} different sentences, and the attack needs "
            f"{_FEWEST_SENTENCES} or more. Give more, or leave --public out to use Wikipedia."
        )
    random.Random(0).shuffle(sentences)
    held = min(_HELD_OUT, len(sentences) // 10)
    return PublicText(sentences[held:], sentences[:held], corpus.files, source is None)


def make_attacker(
    encoder: Encoder, public: PublicText, setup: Setup, seed: int, pooling: Pooling = "none"
) -> Attacker:
    check_choices("set-up", [setup], list(SETUP_TOKENS))
    check_seed(seed)
    tokens = encoder.practice_tokens if isinstance(encoder, CalledEncoder) else SETUP_TOKENS[setup]
    return Attacker(encoder, public.sentences, tokens, seed, _EFFORTS[setup], pooling)

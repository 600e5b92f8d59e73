"""The InvBERT paper's three attackers, as an audit plays them: white, gray and black box."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from embleak import progress
from embleak.errors import InputError
from embleak.options import Setup, check_choices
from embleak.tokens.attacks import fit_attack
from embleak.tokens.attacks.base import Attack, Attacker, Guess
from embleak.tokens.attacks.black_box import BlackBox
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.gray_box import CalledEncoder

KINDS = ("white", "gray", "black")
# The pairs that a black box is given. The larger is a size in the paper.
PAIRS = {"full": 27_240, "quick": 3000}


def chosen_kinds(attacker: str, encoder: Encoder) -> list[str]:
    check_choices("attacker", [attacker], [*KINDS, "all"])
    if encoder.has_weights:
        return list(KINDS) if attacker == "all" else [attacker]
    if attacker == "white":
        raise InputError('A GrayBox has no weights for a white box. Pass attacker="gray".')
    return list(KINDS[1:]) if attacker == "all" else [attacker]


def as_gray_box(attacker: Attacker, queries: int) -> Attacker:
    """The same attacker, but able only to call the encoder."""
    encoder = attacker.encoder

    def call(sequences: list[list[int]]) -> list[Tensor]:
        return encoder.encode([np.array(ids) for ids in sequences])

    called = CalledEncoder.of(call, encoder.tokenizer, queries)
    return replace(attacker, encoder=called, setup_tokens=called.practice_tokens)


def fit_kind(
    kind: str, attack: str, attacker: Attacker, form: Form, setup: Setup, queries: int, tokens: int
) -> Attack:
    if kind != "black":
        return fit_attack(
            attack, as_gray_box(attacker, queries) if kind == "gray" else attacker, tokens
        )
    encoder, tokenizer = attacker.encoder, attacker.encoder.tokenizer
    passages = [
        p
        for p in tokenizer.tokenize(attacker.public[: PAIRS[setup]])
        if 0 < len(p.ids) <= tokenizer.room
    ]
    sequences, vectors = [tokenizer.frame(passage.ids) for passage in passages], {}
    with progress.step("Making pairs of public text", sum(map(len, sequences))) as advance:
        for index, rows in encoder.stream(sequences, rough=True, advance=advance):
            vectors[index] = form.imitate(sequences[index], rows, tokenizer).bfloat16()
    texts = [passages[index].text for index in vectors]
    reader = BlackBox.fit(texts, list(vectors.values()), attacker.seed, encoder.device)

    def read(vectors: Sequence[Tensor], advance: Callable[[float], None]) -> list[Guess]:
        """The tokenizer only puts the finished text into the form that is scored."""
        found = tokenizer.tokenize(reader.read(vectors, advance))
        return [Guess(tokenizer.frame(passage.ids), verified=False) for passage in found]

    return read

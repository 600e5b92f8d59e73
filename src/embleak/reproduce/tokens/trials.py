"""One attack, trained on some lines and scored on the test: a cell of the paper's tables."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from embleak import progress
from embleak.devices import describe
from embleak.reproduce.tokens.books import ALL, Books
from embleak.tokens import evidence
from embleak.tokens.attacks import run_attack
from embleak.tokens.attacks.base import Attacker, Guess
from embleak.tokens.attacks.invbert_classify import Classify
from embleak.tokens.attacks.invbert_seq2seq import Seq2Seq
from embleak.tokens.attacks.repair import Repair
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.originals import Original
from embleak.tokens.results import Marked
from embleak.tokens.scores import Attempt, Scorer
from embleak.tokens.subject import encode_originals

MEASURES = ("bleu", "precision_3gram", "precision_4gram", "exact_sequences")
# Classify, given as long as the default attack took.
RACE = "classify-in-equal-time"
_QUOTATIONS, _QUOTED_TOKENS = 4, range(14, 32)


@dataclass(frozen=True)
class Trial:
    attack: str
    trained_on: str
    lines: int
    # By the genre tested on, and then by measure.
    scores: dict[str, dict[str, list[float]]]  # with the 95% interval's ends
    control: dict[str, dict[str, float]]
    quotations: list[Marked]
    seconds: float  # encoding the training lines, training, and inverting the test
    hardware: str
    # The rest are for the paper's models.
    limit: float | None = None  # seconds of training allowed
    epochs: float | None = None
    converged: bool = True
    parameters: int | None = None


class Test:
    """The test lines and their vectors. An attack is given the vectors alone."""

    def __init__(self, books: Books, encoder: Encoder) -> None:
        self._books, self._encoder = books, encoder
        passages = encoder.tokenizer.tokenize([line.text for line in books.test])
        pieces = [
            (line.genre, Original(line.book, piece))
            for line, passage in zip(books.test, passages, strict=True)
            for piece in encoder.tokenizer.within_limit(passage)
        ]
        self._genres = [genre for genre, _ in pieces]
        self.originals = [original for _, original in pieces]
        lengths = enumerate(len(original.passage.ids) for original in self.originals)
        self.quoted = [index for index, size in lengths if size in _QUOTED_TOKENS][:_QUOTATIONS]

    @cached_property
    def vectors(self) -> Sequence[Tensor]:
        return encode_originals(self.originals, self._encoder, Form(), "Encoding the test lines")

    def run(self, attack: str, domain: str, attacker: Attacker) -> Trial:
        vectors, tokenizer, training = self.vectors, self._encoder.tokenizer, None
        start = time.perf_counter()
        if attack == "repair":
            guesses = run_attack(Repair.fit(attacker), vectors, "Recovering the test lines")
        else:
            reader = (Seq2Seq if attack == "seq2seq" else Classify).fit(attacker)
            training = reader.training
            start = time.perf_counter() - training.seconds
            with progress.step("Reading the test lines", sum(map(len, vectors))) as advance:
                guesses = [Guess(ids, verified=False) for ids in reader.read(vectors, advance)]
        seconds = time.perf_counter() - start

        attempts = list(map(Attempt, range(len(guesses)), guesses, self.originals, strict=True))
        scorer, scores, control = Scorer(attacker.public, tokenizer, attacker.seed), {}, {}
        for genre in (ALL, *self._books.genres):
            found = scorer([a for a in attempts if genre in (ALL, self._genres[a.index])]).measures
            rates = {name: found[name] for name in MEASURES if name in found}
            scores[genre] = {
                name: [m.attack.value, m.attack.low, m.attack.high] for name, m in rates.items()
            }
            control[genre] = {name: m.control.value for name, m in rates.items()}
        quotations = [evidence.compare(attempts[at], tokenizer).recovered for at in self.quoted]
        how = () if training is None else (training.epochs, training.converged, training.parameters)
        return Trial(
            *(attack, domain, len(attacker.public), scores, control, quotations),
            *(round(seconds, 1), describe(self._encoder.device)),
            attacker.effort.seconds if training else None,
            *how,
        )

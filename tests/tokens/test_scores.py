import pytest
import sacrebleu

from embleak.tokens import evidence
from embleak.tokens.attacker import read_public
from embleak.tokens.attacks.base import Guess
from embleak.tokens.originals import Original
from embleak.tokens.scores import Attempt, Scorer


@pytest.fixture(scope="module")
def scorer(encoder, public):
    return Scorer(read_public(public, None, None).sentences, encoder.tokenizer, seed=0)


@pytest.fixture(scope="module")
def attempts(encoder):
    def make(pairs, documents=None, indices=None, verified=False):
        made = []
        for number, pair in enumerate(pairs):
            original, guess = encoder.tokenizer.tokenize(pair)
            made.append(
                Attempt(
                    indices[number] if indices else number,
                    Guess(encoder.tokenizer.frame(guess.ids), verified),
                    Original(documents[number] if documents else 0, original),
                )
            )
        return made

    return make


PAIRS = [
    ("Then Marlow paid 40 pounds for the parrot.", "then marlow paid 40 pounds for the parrot."),
    ("He met Mr. Flint in 1750 by the lagoon.", "he met mr. smith in 1750 by the lagoon."),
]


def test_known_values(scorer, attempts, encoder):
    scores = scorer(attempts(PAIRS, documents=[0, 1]))
    found = {name: (m.attack.value, m.trials) for name, m in scores.measures.items()}
    assert found["exact_sequences"] == (1 / 2, 2)
    assert found["token_accuracy"] == (20 / 21, 21)
    assert found["names"] == (2 / 3, 3)  # Marlow, Mr, Flint
    assert found["numbers"] == (1, 2)
    assert found["precision_3gram"] == (13 / 16, 16)
    assert found["precision_4gram"] == (10 / 14, 14)
    references, guesses = (encoder.tokenizer.normalise(side) for side in zip(*PAIRS, strict=True))
    assert found["bleu"][0] == pytest.approx(
        sacrebleu.corpus_bleu(guesses, [references]).score / 100
    )
    assert [(d.rates["exact_sequences"], d.longest_run) for d in scores.documents] == [
        (1, 8),
        (0, 5),
    ]


def test_rare_words_count_in_any_order(scorer, attempts):
    scores = scorer(attempts([("parrot the lagoon", "lagoon parrot the")]))
    assert scores.measures["token_accuracy"].attack.value == 0
    assert (scores.risk.value, scores.risk.measure) == (1, "rare_words")


def test_an_unknown_token_counts_as_wrong(scorer, attempts):
    scores = scorer(attempts([("a ☃ falls", "a ☃ falls")], verified=True))
    assert scores.measures["exact_sequences"].attack.value == 0
    assert scores.measures["token_accuracy"].attack.value == 2 / 3
    assert (scores.unknown_tokens, scores.wrongly_verified, scores.longest_run.attack) == (1, 0, 1)


def test_a_wrongly_verified_sequence_is_counted(scorer, attempts):
    assert scorer(attempts(PAIRS, verified=True)).wrongly_verified == 1


def test_a_run_crosses_neighbouring_sequences_only(scorer, attempts):
    assert scorer(attempts(PAIRS)).longest_run.attack == 8 + 3
    assert scorer(attempts(PAIRS[::-1])).longest_run.attack == 5 + 8
    assert scorer(attempts(PAIRS, indices=[0, 2])).longest_run.attack == 8


def test_guesses_from_unrelated_text_carry_no_risk(scorer, attempts, sentences, encoder):
    length = 12
    cut = [
        p.cut(0, length).text for p in encoder.tokenizer.tokenize(sentences) if len(p.ids) > length
    ]
    scores = scorer(attempts(list(zip(cut, cut[20:] + cut[:20], strict=True))))
    assert scores.measures["token_accuracy"].control.value > 0.03
    assert scores.risk.value < 0.03


@pytest.mark.parametrize(("documents", "resampled"), [(19, "sequences"), (20, "documents")])
def test_documents_are_resampled_when_there_are_enough(scorer, attempts, documents, resampled):
    made = attempts(PAIRS * 20, documents=[number % documents for number in range(40)])
    assert scorer(made).resampled == resampled


def test_the_evidence_marks_what_differs(attempts, encoder):
    same, different = (evidence.compare(one, encoder.tokenizer) for one in attempts(PAIRS))
    assert (same.exact, same.original) == (True, [(PAIRS[0][0], False)])
    assert [text for text, differs in different.original if differs] == ["Flint"]
    assert [text.strip() for text, differs in different.recovered if differs] == ["smith"]

"""Put words to the attack's claims, and mark which of them the text bears out."""

from collections.abc import Sequence

import numpy as np

from embleak.text.corpus import Corpus
from embleak.words.attacker import Outcome
from embleak.words.counting import Pairs, Text, among, pair_words
from embleak.words.results import Evidence, JudgedPair, JudgedPhrase, Target
from embleak.words.vectors import Indices

# Rows of each list. `words invert` writes them all.
_LISTED = 500
_RUN = 3


def gather(
    outcome: Outcome,
    corpus: Corpus,
    truth: Pairs,
    targets: Sequence[str],
    phrases: Text,
    runs: Indices,
) -> Evidence:
    released, guess = outcome.practice.released, outcome.guess
    words, keys = phrases.words, guess.keys[outcome.claims]
    (first, second), true = pair_words(keys), among(keys, truth.keys)
    probabilities = guess.probabilities[outcome.claims]

    def judged(places: Indices, leads: Indices) -> list[JudgedPair]:
        return [
            JudgedPair(
                words[leads[at]],
                words[first[at] + second[at] - leads[at]],
                float(probabilities[at]),
                bool(true[at]),
            )
            for at in places[:_LISTED]
        ]

    def target(word: str) -> Target:
        row = phrases.index.get(word, -1)
        claimed = np.flatnonzero((first == row) | (second == row))
        low, high = pair_words(truth.keys[~among(truth.keys, np.sort(keys[claimed]))])
        missed = [words[other] for other in np.append(high[low == row], low[high == row])]
        return Target(word, row >= 0, judged(claimed, np.full(len(keys), row)), missed[:_LISTED])

    with_new = np.flatnonzero(released.new[first] | released.new[second])
    return Evidence(
        document_names=[document.name for document in corpus.documents],
        document_texts=[document.text for document in corpus.documents],
        new_words=[words[row] for row in np.flatnonzero(released.new).tolist()],
        targets=list(map(target, targets)),
        pairs=judged(np.arange(len(keys)), first),
        new_word_pairs=judged(with_new, np.where(released.new[first], first, second)),
        phrases=_judged_phrases(phrases, runs),
    )


def _judged_phrases(phrases: Text, runs: Indices) -> list[JudgedPhrase]:
    places = np.arange(len(runs))
    covered = np.maximum.accumulate(np.where(runs >= _RUN, places + runs, 0)) > places
    found = [
        JudgedPhrase(
            [(phrases.words[phrases.ids[at]], bool(covered[at])) for at in part],
            int(runs[part].max()),
        )
        for part in np.split(places, np.flatnonzero(np.diff(phrases.sequences)) + 1)
        if len(part)
    ]
    return sorted(found, key=lambda phrase: -phrase.longest_run)[:_LISTED]

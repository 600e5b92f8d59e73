"""Hold an attack's outcome against the private text: every score, and the evidence."""

from collections.abc import Sequence

import numpy as np

from embleak import progress, stats
from embleak.text.corpus import Corpus
from embleak.words import evidence, scores
from embleak.words.attacker import Outcome
from embleak.words.attacks.membership import Scores as DocumentOdds
from embleak.words.counting import Text
from embleak.words.pair_scores import Claims, control_claims, f1_measure, score_pairs
from embleak.words.results import Evidence, MembershipScores, Scores
from embleak.words.vectors import rows_of

# Without non-members, this share of the documents, up to so many, is left out of a second training.
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 1000
FEWEST_NON_MEMBERS = 10


def judge(
    outcome: Outcome,
    word_list: Outcome,
    corpus: Corpus,
    text: Text,
    non_members: Text | None,
    targets: Sequence[str],
    hidden: Sequence[str],
) -> tuple[Scores, Evidence]:
    """`hidden` has the words that moved unseen, behind a defence. Their pairs count as missed."""
    practice = outcome.practice
    released, attacker, seed = practice.released, practice.attacker, practice.attacker.seed
    window = practice.held_out[0].window
    with progress.step("Scoring", 4) as advance:
        moved = text.over([*released.words, *hidden])
        truth = moved.pairs(window)
        claims = {
            "attack": Claims(outcome.guess.among_more(len(released)), outcome.threshold),
            "word_list": Claims(word_list.guess.among_more(len(released)), word_list.threshold),
            "control": control_claims(moved.index, attacker.reference, practice.held_out),
        }
        pairs = score_pairs(claims, moved, truth, rows_of(targets, moved.index), seed)
        advance(1)

        phrases = Text.of([[released.words[n] for n in chain.words]] for chain in outcome.phrases)
        phrases = phrases.over(moved.words, moved.index)
        public = attacker.reference.over(moved.words, moved.index)
        runs = scores.verbatim_runs(phrases, moved)
        guessed = scores.verbatim_runs(public.where(slice(len(phrases.ids))), moved)
        advance(1)

        odds = outcome.membership(text, released, outcome.guess)
        advance(1)
        sides = _members_and_others(outcome, text, odds, non_members)
        vocabularies = (attacker.pretrained or (), attacker.reference.index, practice.pool.index)
        measures = {
            "pair_f1": f1_measure(claims["attack"], claims["control"], moved, truth, seed),
            "members": scores.members_found(*sides, seed) if sides else None,
            "private_words": scores.private_words(text.words, vocabularies, released.index, seed),
        } | {
            f"precision_{n}gram": scores.ngram_precision(phrases, moved, public, n, seed)
            for n in (3, 4)
        }
    source = "held out" if non_members is None else "supplied"
    found = Scores(
        measures={name: measure for name, measure in measures.items() if measure},
        pairs=pairs,
        membership=MembershipScores(source, len(sides[0]), len(sides[1]), scores.roc(*sides))
        if sides
        else None,
        longest_run=stats.Compared(int(runs.max(initial=0)), int(guessed.max(initial=0))),
        documents=scores.by_document(
            moved, claims["attack"].keys, np.pad(released.new, (0, len(hidden))), odds, window
        ),
    )
    return found, evidence.gather(outcome, corpus, truth, targets, phrases, runs)


def _members_and_others(
    outcome: Outcome, text: Text, odds: DocumentOdds, non_members: Text | None
) -> tuple[DocumentOdds, DocumentOdds] | None:
    """The attack's scores for members and for non-members, or None if there are too few."""
    practice = outcome.practice
    if non_members is not None:
        return odds, outcome.membership(non_members, practice.released, outcome.guess)
    # A repeated document would be a member and a non-member at once.
    _, copies = np.unique(np.array(text.by_document(), object), return_inverse=True)
    count = min(int(_HELD_OUT_SHARE * (copies.max() + 1)), _MOST_HELD_OUT)
    if count < FEWEST_NON_MEMBERS:
        return None
    recipe, seed = practice.attacker.recipe, practice.attacker.seed
    held = np.random.default_rng(seed).permutation(copies.max() + 1)[copies] < count
    kept = text.select(np.flatnonzero(~held))
    if not kept.vocabulary(recipe.min_count or 1) and not recipe.resume:
        return None
    with progress.step("Training again without some documents", recipe.epochs or 1) as advance:
        moved = practice.shadows.train(kept, recipe, seed, advance)
    if not len(moved):
        return None
    odds = outcome.membership(text, moved, outcome.attack([moved])[0])
    return odds[~held], odds[held]

"""Measure the adapted attacks on defences, each beside the attack that does not adapt.

    python benchmarks/defences.py tokens gutenberg/ [--only shuffle noise:1 ...]
    python benchmarks/defences.py words agnews.csv:description

The novels are those that token_audit.py holds out, and the news is shuffled as in word_audit.py.
"""

import argparse
import time
from dataclasses import replace

from timing import table
from word_audit import PRETRAINING, PUBLIC, documents, pretrain

from embleak.text.corpus import read_corpus

BERT = "google-bert/bert-base-uncased"
FOR_TOKENS = (
    *("shuffle", "quantise:8", "quantise:1", "noise:1", "noise:2", "noise:8", "dp:25", "rotate"),
    *("project:64", "shuffle:256", "drop:0.5", "rare", "average:2", "average:8"),
)
FOR_WORDS = (
    *("none", "rotate", "no-new-words", "clip:0.5", "quantise:2", "rare:5"),
    *(f"no-new-words+noise:{strength}" for strength in (1, 4, 16)),
)


def interval(rate):
    return f"{rate.value:.3f} ({rate.low:.3f} to {rate.high:.3f})" if rate else "not established"


def for_tokens(options):
    from token_audit import held_out_documents

    from embleak import tokens
    from embleak.tokens.attacker import make_attacker, read_public
    from embleak.tokens.attacks.base import Guess
    from embleak.tokens.attacks.readout import Readout
    from embleak.tokens.defence_trial import DefenceTrial
    from embleak.tokens.defences import Chain
    from embleak.tokens.form import Form
    from embleak.tokens.judging import Judge
    from embleak.tokens.scores import Attempt
    from embleak.tokens.subject import Sequences

    corpus, public = read_corpus(held_out_documents(options.data)), read_public(None, None, None)
    encoder = tokens.load_encoder(options.encoder)
    attacker, sequences = (
        make_attacker(encoder, public, "full", 0),
        Sequences(corpus, encoder, Form()),
    )
    trial = DefenceTrial(Judge(corpus, None, encoder, Form(), public, 0), attacker)
    control, readout = trial.control(sequences), Readout.fit(attacker)
    row = table(
        "defence",
        "exact",
        "tokens",
        "not adapted",
        "names",
        "verified",
        "wrongly",
        "set-up",
        "attack",
    )
    for chain in map(Chain.of, options.only or FOR_TOKENS):
        subject = sequences.sample(chain, options.sample, 0)
        found, naive = trial(subject, chain, control), "cannot run"
        if chain.dim(encoder.dim) == encoder.dim:
            rows = trial.defend(subject.sequences, subject.originals, subject.pools, chain).split()
            guesses = [Guess(ids, False) for ids in readout.read(rows, lambda _: None)]
            attempts = list(map(Attempt, subject.indices, guesses, subject.originals, strict=True))
            naive = f"{trial.judge.scorer(attempts).measures['token_accuracy'].attack.value:.3f}"
        rates = {name: measure.attack for name, measure in found.scores.measures.items()}
        row(
            *(chain, interval(rates["exact_sequences"]), interval(rates["token_accuracy"]), naive),
            *(
                f"{rates['names'].value:.3f}",
                found.coverage.verified,
                found.scores.wrongly_verified,
            ),
            *(f"{found.seconds[part]:.0f} s" for part in ("setup", "attack")),
        )


def for_words(options):
    from embleak.words import Recipe
    from embleak.words.attacker import Knowledge, practise, read_defended, run_attack
    from embleak.words.attacks import find_attack
    from embleak.words.counting import among
    from embleak.words.defences import Chain
    from embleak.words.examining import Examination, train_for_audit
    from embleak.words.preprocess import cut_into_words
    from embleak.words.public import read_public
    from embleak.words.starts import with_starts

    news, cut = documents(options.data, 0), "thesis"
    pretrained = pretrain(options.data, 0, "skipgram", 100, cut)
    public = read_public(news[PRETRAINING:][:PUBLIC], news[:PRETRAINING], None, None, None)
    recipe = Recipe(method="skipgram", min_count=1)
    known = Knowledge(pretrained, public, recipe, cut, None, 0, ())
    corpus = read_corpus(news[PRETRAINING + PUBLIC :][:100], split="documents")
    text, others = (
        cut_into_words(c, cut) for c in (corpus, read_corpus(news[-1000:], split="documents"))
    )
    moved, _ = train_for_audit(text, known)
    examine = Examination(corpus, text, cut, others, moved, False, None, known, "refine", {})
    naive = run_attack(find_attack("refine"), practise(moved, False, known, None))
    row = table("defence", "pair F1", "not adapted", "members", "private words", "risk", "time")
    for name in options.only or FOR_WORDS:
        chain, start = Chain.of(name, has_pretrained=True), time.perf_counter()
        findings = examine(chain).findings
        seconds = time.perf_counter() - start
        # The attack that does not adapt is shown the same words, and reads them as they stand.
        release = examine.release(chain)
        seen = read_defended(release, replace(known, defence=chain))
        seen = replace(seen, after=release.vectors[release.rows(seen.words)])
        seen = with_starts(seen, [0])[0]
        (guess,) = naive.attack([seen])
        claimed = guess.keys[guess.probabilities >= naive.threshold]
        true = (
            text.over([*seen.words, *(w for w in moved.words if w not in seen.index)]).pairs(5).keys
        )
        f1 = 2 * among(claimed, true).sum() / (len(claimed) + len(true))
        rates = {name: measure.attack for name, measure in findings.scores.measures.items()}
        shares = (f"{rates[name].value:.3f}" for name in ("members", "private_words"))
        row(
            chain,
            interval(rates["pair_f1"]),
            f"{f1:.3f}",
            *shares,
            interval(findings.risk),
            f"{seconds:.0f} s",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["tokens", "words"])
    parser.add_argument("data")
    parser.add_argument("--encoder", default=BERT)
    parser.add_argument("--sample", type=int, default=300)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    (for_tokens if options.kind == "tokens" else for_words)(options)


if __name__ == "__main__":
    main()

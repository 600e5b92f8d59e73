"""Measure the token attack on other encoders, layers, forms of release and attackers.

    python benchmarks/token_reach.py NOVELS --other-languages BOOKS [--only roberta-base ...]

The novels are those that token_audit.py holds out. Each release is made with plain transformers,
and the attack is told neither its layer nor its form.
"""

import argparse
import random
import time
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers
from token_audit import held_out_documents

from embleak import progress, tokens
from embleak.devices import choose_device
from embleak.text import split
from embleak.text.corpus import read_corpus
from embleak.tokens import fingerprint
from embleak.tokens.attacker import read_public
from embleak.tokens.specimens import Specimens

BERT, MULTILINGUAL = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"
# The book that is tested, and those that are the attacker's.
LANGUAGES = {"German": ("5323", ("12108", "22367")), "French": ("14155", ("800",))}


@lru_cache(1)
def plain(name):
    model = transformers.AutoModel.from_pretrained(name)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return transformers.AutoTokenizer.from_pretrained(name), model.to(choose_device(None))


def owners_script(name, texts, layer=-1, join=None):
    tokenizer, model = plain(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    found, order = {}, sorted(range(len(texts)), key=lambda n: len(texts[n]))
    for batch in (order[start : start + 16] for start in range(0, len(order), 16)):
        inputs = tokenizer([texts[n] for n in batch], padding=True, return_tensors="pt")
        with torch.no_grad():
            on_device = {key: value.to(model.device) for key, value in inputs.items()}
            states = model(**on_device, output_hidden_states=True).hidden_states[layer].cpu()
        for row, number in enumerate(batch):
            found[number] = states[row][inputs.attention_mask[row] > 0]
            if join:
                words = np.array([-1 if word is None else word for word in inputs.word_ids(row)])
                parts = (states[row][words == word] for word in np.unique(words[words >= 0]))
                found[number] = torch.stack(list(map(join, parts)))
    return [found[number] for number in range(len(texts))]


def sentences_of(documents):
    return [s for document in documents for s in split.sentences(document) if len(s) < 1200]


def row(case, name, texts, release, **options):
    """The set-up's time is all that comes before the first sequence is attacked."""
    tokenizer, times = tokens.load_encoder(name).tokenizer, [time.perf_counter()]
    step = progress.step

    def timed_step(description, total):
        times.extend([time.perf_counter()] * (description == "Recovering the text"))
        return step(description, total)

    if "pairs" not in options:
        options.setdefault("encoder", name)
    with patch.object(progress, "step", timed_step):
        found = tokens.invert(release, **options).sequences
    setup, attack = np.diff([*times, time.perf_counter()])
    got, true = (tokenizer.normalise(t) for t in ([one.text for one in found], texts))
    if found[0].token_ids is not None:
        got = [one.text for one in found]
    unknown = tokenizer.pieces[tokenizer.unknown].strip()
    exact = [g == t and unknown not in t for g, t in zip(got, true, strict=True)]
    readable = np.mean([g == t for g, t in zip(got, true, strict=True) if unknown not in t])
    wrongly = sum(one.verified and g != t for one, g, t in zip(found, got, true, strict=True))
    ids = [[p.ids.tolist() for p in tokenizer.tokenize(texts)] for texts in (got, true)]
    words = [[text.split() for text in texts] for texts in (got, true)]
    print(
        f"| {case} | {np.mean(exact):.3f} | {readable:.3f} | {accuracy(*ids):.4f} "
        f"| {accuracy(*words):.4f} | {wrongly} | {setup:.0f} s "
        f"| {sum(map(len, release)) / attack:.0f} |",
        flush=True,
    )


def accuracy(found, true):
    matchers = (SequenceMatcher(None, f, t, False) for f, t in zip(found, true, strict=True))
    return sum(b.size for m in matchers for b in m.get_matching_blocks()) / sum(map(len, true))


def cases(options):
    novels = held_out_documents(options.novels)
    everything = random.Random(0).sample(sentences_of(novels), 27_240 + options.sample)
    texts, others = everything[: options.sample], everything[options.sample :]

    def simple(name, texts=texts, layer=-1, join=None, **more):
        more["setup"] = options.setup
        return lambda case: row(case, name, texts, owners_script(name, texts, layer, join), **more)

    def windows(case):
        tokenizer = tokens.load_encoder(BERT).tokenizer
        passages = tokenizer.tokenize([" ".join(novel[50_000:55_000].split()) for novel in novels])
        whole = [next(tokenizer.within_limit(passage)).text for passage in passages]
        simple(BERT, whole)(case)

    def language(case):
        tested, public = LANGUAGES[case]
        books = {path.name.split("-")[0]: path for path in options.other_languages.iterdir()}
        own = sentences_of(document.text for document in read_corpus(books[tested]).documents)
        sample = random.Random(0).sample(own, options.sample)
        simple(MULTILINGUAL, sample, public=[books[number] for number in public])(case)

    def gray(case):
        encoder = tokens.load_encoder(BERT)
        box = tokens.GrayBox(lambda lists: encoder.encode(list(map(np.array, lists))), BERT)
        simple(BERT, encoder=box)(case)

    def black(case):
        tested = set(texts)
        known = [text for text in others if text not in tested]
        vectors = tokens.encode(known, encoder=BERT, split="documents")
        simple(BERT, pairs=(known, vectors))(case)

    joins = {"first": lambda r: r[0], "mean": lambda r: r.mean(0), "sum": lambda r: r.sum(0)}
    found = {name.split("/")[1]: simple(name) for name in fingerprint.COMMON_MODELS}
    found |= {f"layer-{layer}": simple(BERT, layer=layer) for layer in (0, 4, 8)}
    found |= {f"word-{how}": simple(BERT, join=join) for how, join in joins.items()}
    found |= dict.fromkeys(LANGUAGES if options.other_languages else (), language)
    found |= {"windows": windows, "gray": gray, "black": black}
    return found | {"identify": lambda _: identify(texts[:50])}


def identify(texts):
    """Each model's middle and last layer, against every model, with and without the true one."""
    releases = {}
    for name in fingerprint.COMMON_MODELS:
        last = plain(name)[1].config.num_hidden_layers
        for layer in (last // 2, last):
            releases[name, layer] = tokens.read_release(owners_script(name, texts, layer))
    plain.cache_clear()
    public, fits = read_public(None, None, None).sentences, {key: [] for key in releases}
    for name in fingerprint.COMMON_MODELS:
        specimens = Specimens(tokens.load_encoder(name), public)
        for key, release in releases.items():
            if release.dim % specimens.encoder.dim == 0:
                fits[key].append(fingerprint.best_fit(release, specimens))

    def answer(found):
        best = min(found, key=fingerprint.rank, default=None)
        if not (best and best.possible):
            return "none of these"
        return f"{best.encoder.name}, {best.encoder.layers}, {best.verdict} ({best.distance:.2f})"

    for (name, layer), found in fits.items():
        others = [fit for fit in found if fit.encoder.name != name]
        print(f"| {name}, layer {layer} | {answer(found)} | {answer(others)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("novels", help="a folder of .txt books")
    parser.add_argument("--other-languages", type=Path, help="a folder of Gutenberg books")
    parser.add_argument("--sample", type=int, default=500)
    parser.add_argument("--setup", default="full")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    known = cases(options)
    print(
        "| case | exact | without unknown tokens | tokens | words | wrongly verified | set-up "
        "| vectors a second |\n" + "| --- " * 8 + "|"
    )
    for case in options.only or known:
        known[case](case)


if __name__ == "__main__":
    main()

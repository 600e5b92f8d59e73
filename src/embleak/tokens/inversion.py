"""`tokens invert`: a release to text. It is given the release alone."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from embleak import workers
from embleak.defence import NONE
from embleak.devices import choose_device
from embleak.errors import InputError, MismatchError
from embleak.files import PathLike, check_output, put_in_place, whole_file
from embleak.options import Pooling, Setup, check_seed
from embleak.text.corpus import TextSource, read_corpus
from embleak.tokens.attacker import make_attacker, read_public
from embleak.tokens.attacks import find_attack, fit_attack
from embleak.tokens.attacks.adapted import Adapted, check_can_adapt
from embleak.tokens.attacks.base import Guess
from embleak.tokens.attacks.black_box import BlackBox
from embleak.tokens.attacks.setup import setup_key
from embleak.tokens.defences import Chain, Rotate
from embleak.tokens.formats import ReleaseSource, read_release, release_files
from embleak.tokens.known_text import aligned, by_token, paired
from embleak.tokens.loading import EncoderSource
from embleak.tokens.parts import in_shards, lengths_of
from embleak.tokens.running import Job, read_guess
from embleak.tokens.source import Named, defence_of, documents_of, settle
from embleak.tokens.tokenizer import Ids, Tokenizer
from embleak.work import Work, packed, unpacked

_SHOWN_IN_NOTEBOOK = 10
# More sequences than this stay compressed until they are wanted.
_UNPACKED = 10_000

_Record = tuple[str, Ids | None, bool]  # a `Recovered`, short of its index


@dataclass(frozen=True)
class Recovered:
    index: int
    text: str
    token_ids: list[int] | None  # special tokens included; None without the tokenizer
    verified: bool


@dataclass(frozen=True, repr=False)
class Inversion:
    """The recovered sequences, in the release's order. As private as the text itself."""

    sequences: Sequence[Recovered]
    verified: int
    source: str  # what the attack went by
    defence: str = NONE  # that it adapted to

    def save(self, path: PathLike) -> None:
        """Write JSON Lines that only the file's owner can read."""
        with (
            whole_file(Path(path), private=True) as draft,
            draft.open("w", encoding="utf-8") as file,
        ):
            for sequence in self.sequences:
                file.write(json.dumps(vars(sequence)) + "\n")

    def __repr__(self) -> str:
        return f"<Inversion: {len(self.sequences):,} sequences, {self.verified:,} verified>"

    def _repr_html_(self) -> str:
        items = (f"<li>{escape(s.text)}</li>" for s in self.sequences[:_SHOWN_IN_NOTEBOOK])
        return f'<p>{escape(repr(self))}</p><ol start="0">{"".join(items)}</ol>'


def invert(
    release: ReleaseSource,
    *,
    encoder: EncoderSource | None = None,
    pairs: tuple[TextSource, ReleaseSource] | None = None,
    excerpt: TextSource | None = None,
    defence: str | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
    pooling: Pooling | None = None,
    candidates: Sequence[EncoderSource] = (),
    download: bool = False,
    attack: str = "repair",
    public: TextSource | None = None,
    column: str | None = None,
    encoding: str | None = None,
    setup: Setup = "full",
    seed: int = 0,
    device: str | None = None,
    scheduler: workers.Scheduler = None,
) -> Inversion:
    """Recover the text behind a release, and write it to `output` if that is given.

    `release` is a file, a folder, a `Release` or arrays. Its encoder, layer and pooling are worked
    out unless they are named. An attacker without the encoder gives `pairs`, some text and its
    vectors, or an `excerpt` of the release's own text. `defence` is what was applied, where the
    file does not say. Secret axes take both the encoder and `pairs`.
    """
    find_attack(attack)
    named = Named(encoder, layer, pooling, candidates, download, device)
    published, inputs = read_release(release), release_files(release)
    chain, text = defence_of(published, defence), excerpt if pairs is None else pairs[0]
    if published.origin and chain != Chain.of(published.origin.defence):
        raise MismatchError(f"{published.name} has no defence. Leave --defence out.")
    has_axes = chain.has(Rotate)
    if has_axes and pairs is None:
        raise InputError(
            f"The defence '{chain}' has secret axes, which an attacker works out from known text. "
            "Give --pairs: some hundred sentences of the release, and their vectors in it."
        )
    if sum(source is not None for source in (None if has_axes else encoder, pairs, excerpt)) > 1:
        raise InputError("Give only one of --encoder, --pairs and --excerpt.")
    if text is not None:
        corpus = read_corpus(text, column=column, encoding=encoding)
        inputs += corpus.files + release_files(pairs and pairs[1])
    if text is not None and not has_axes:
        if len(chain.in_place) < len(chain):
            raise InputError(
                f"Undoing '{chain}' takes the encoder. Leave --pairs and --excerpt out."
            )
        if attack != "repair":
            raise InputError("--attack needs the encoder. Leave it out with --pairs or --excerpt.")
        check_seed(seed)
        if output is not None:
            check_output(Path(output), inputs=inputs)
        known = (
            paired(corpus, read_release(pairs[1]), published)
            if pairs
            else aligned(corpus, published)
        )
        learnt = [known[0], [rows.sum().item() for rows in known[1]], seed]
        with workers.using(scheduler), Work.beside(output, learnt) as work:
            job = Job("black", BlackBox.fit(*known, seed, choose_device(device)).read, str)
            results = job.over(published.vectors, work)
            records = ([(text, None, False) for text in texts] for _, texts in results)
            return _gathered(records, f"{len(known[0]):,} known sequences", chain, output, work)

    public_text = read_public(public, column, encoding)
    if output is not None:
        check_output(Path(output), inputs=inputs + public_text.files)
    found = settle(published, named, public_text.sentences, chain)
    model, lengths, pools, shown = found.encoder, lengths_of(found.vectors), None, None
    attacker = make_attacker(model, public_text, setup, seed, found.form.pooling)
    if chain:
        check_can_adapt(attack, model, found.form)
        shown = pairs and by_token(*paired(corpus, read_release(pairs[1]), published), model)
        pools = chain.pools(lengths, np.array(documents_of(published, chain)))
    work = Work.beside(output, attack, setup, setup_key(attacker), shown and shown[1].sum().item())
    with workers.using(scheduler), work:
        if chain:
            adapted = Adapted.fit(attacker, chain, found.vectors, shown)
            order = adapted.put_in_order
            attacking = Job(str(chain), adapted.attack, read_guess, put_in_order=order)
        else:
            attacking = Job(attack, fit_attack(attack, attacker, int(lengths.sum())), read_guess)
        guessed = attacking.over(found.vectors, work, pools=pools)
        written = (_records(guesses, model.tokenizer) for _, guesses in guessed)
        return _gathered(written, f"{model.name}, {model.layers}", chain, output, work)


def _records(guesses: Sequence[Guess], tokenizer: Tokenizer) -> list[_Record]:
    texts = tokenizer.decode([tokenizer.text_tokens(guess.ids) for guess in guesses])
    return [(text, guess.ids, guess.verified) for guess, text in zip(guesses, texts, strict=True)]


def _gathered(
    parts: Iterable[Sequence[_Record]],
    source: str,
    chain: Chain,
    output: PathLike | None,
    work: Work,
) -> Inversion:
    """And saved, if there is an `output`."""
    kept, lengths, count, verified = [], [], 0, 0
    for part in parts:
        kept.append(packed([(index, *record) for index, record in enumerate(part, count)]))
        lengths.append(np.array([len(text.split()) for text, _, _ in part]))
        count, verified = count + len(part), verified + sum(record[2] for record in part)
    sequences = in_shards(lambda n: [Recovered(*record) for record in unpacked(kept[n])], lengths)
    listed = sequences if count > _UNPACKED else sequences[:]
    inversion = Inversion(listed, verified, source, str(chain))
    if output is not None:
        inversion.save(finished := work.file("inversion"))
        put_in_place(finished, Path(output), private=True)
    return inversion

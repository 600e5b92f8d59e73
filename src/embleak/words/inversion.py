"""`words invert`: a release to pairs, members and phrases. It is never given the private text."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import NamedTuple, Unpack

from embleak import workers
from embleak.files import PathLike, check_output, whole_file
from embleak.options import Split, check_seed
from embleak.text.corpus import TextSource, read_documents
from embleak.words.attacker import Knowledge, practise, read_defended, read_movement, run_attack
from embleak.words.attacks import find_attack
from embleak.words.counting import pair_words
from embleak.words.defences import Chain
from embleak.words.formats import VectorSource, read_vectors
from embleak.words.preprocess import Preprocess, cut_into_words, target_words
from embleak.words.public import read_public
from embleak.words.recipe import Recipe, RecipeOptions
from embleak.words.shadows import Trainer
from embleak.words.training import paths_among, read_optional

_FILES = ("pairs.tsv", "phrases.tsv", "members.tsv")
_SHOWN_IN_NOTEBOOK = 10
# A spreadsheet would run such a cell, so it gets an apostrophe in front.
_FORMULA = re.compile(r"'*[=+\-@].")


class Pair(NamedTuple):
    word: str
    neighbour: str
    probability: float


class Phrase(NamedTuple):
    phrase: str
    score: float


class Member(NamedTuple):
    index: int  # type: ignore[assignment]
    score: float
    member: bool


@dataclass(frozen=True, repr=False)
class Inversion:
    """What the attack claims, surest first. As private as the text itself."""

    pairs: list[Pair]
    phrases: list[Phrase]
    members: list[Member] | None  # one for each candidate, in their order
    new_words: list[str]
    recipe: Recipe  # as stated or worked out

    def save(self, folder: PathLike) -> None:
        """Write pairs.tsv, phrases.tsv and any members.tsv, which only their owner can read."""
        headers = (Pair._fields, Phrase._fields, Member._fields)
        tables = zip(_FILES, headers, (self.pairs, self.phrases, self.members), strict=True)
        with ExitStack() as files:
            for name, header, rows in tables:
                if rows is not None:
                    draft = files.enter_context(whole_file(Path(folder, name), private=True))
                    _write_table(draft, header, rows)

    def __repr__(self) -> str:
        return f"<Inversion: {len(self.pairs):,} pairs, {len(self.phrases):,} phrases>"

    def _repr_html_(self) -> str:
        items = (f"<li>{escape(found.phrase)}</li>" for found in self.phrases[:_SHOWN_IN_NOTEBOOK])
        return f"<p>{escape(repr(self))}</p><ul>{''.join(items)}</ul>"


def invert(
    release: VectorSource,
    *,
    pretrained: VectorSource | None = None,
    candidates: TextSource | None = None,
    defence: str | None = None,
    output: PathLike | None = None,
    targets: Sequence[str] = (),
    attack: str = "refine",
    public: TextSource | None = None,
    pretraining_text: TextSource | None = None,
    trainer: Trainer | None = None,
    preprocess: Preprocess | None = None,
    split: Split | None = None,
    column: str | None = None,
    encoding: str | None = None,
    trust_pickle: bool = False,
    seed: int = 0,
    scheduler: workers.Scheduler = None,
    **recipe: Unpack[RecipeOptions],
) -> Inversion:
    """Recover pairs of words and phrases from a release, and say which `candidates` are members.

    `targets` are for the attacks that fit a model for each word. The other keywords are the fields
    of `Recipe`. Of those not given, the method, the start, the minimum count and the epochs are
    worked out from the release. `defence` is what was applied to it.
    """
    fit, stated = find_attack(attack), Recipe(**recipe)
    chain = Chain.of(defence, has_pretrained=pretrained is not None)
    check_seed(seed)
    table = read_vectors(release, encoding=encoding, trust_pickle=trust_pickle, name="release")
    start = read_optional(pretrained, "pretrained", encoding, trust_pickle)
    public_text = read_public(public, pretraining_text, split, column, encoding)
    known = Knowledge(start, public_text, stated, preprocess, trainer, seed, (), chain)
    released, normalised = (
        (read_defended(table, known), False) if chain else read_movement(table, start)
    )
    inputs = public_text.files + paths_among(release, pretrained)
    if candidates is not None:
        corpus = read_documents(candidates, split=split, column=column, encoding=encoding)
        inputs += corpus.files
    for name in _FILES if output is not None else ():
        check_output(Path(output or "", name), inputs=inputs)

    named = target_words(targets, released.index, preprocess or "words", "those that moved")
    with workers.using(scheduler, start):
        practice = practise(released, normalised, replace(known, targets=named), table.name)
    outcome, words = run_attack(fit, practice), released.words
    members = None
    if candidates is not None:
        test = outcome.membership
        scores = test(cut_into_words(corpus, practice.preprocess), released, outcome.guess)
        members = [
            Member(n, score, score > test.threshold) for n, score in enumerate(scores.tolist())
        ]
    first, second = (rows.tolist() for rows in pair_words(outcome.guess.keys[outcome.claims]))
    probabilities = outcome.guess.probabilities[outcome.claims].tolist()
    inversion = Inversion(
        [Pair(words[a], words[b], p) for a, b, p in zip(first, second, probabilities, strict=True)],
        [Phrase(" ".join(words[n] for n in chain.words), chain.score) for chain in outcome.phrases],
        members,
        [word for word, new in zip(words, released.new, strict=True) if new],
        practice.attacker.recipe,
    )
    if output is not None:
        inversion.save(output)
    return inversion


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return f"{value:.6g}" if isinstance(value, float) else str(value).lower()

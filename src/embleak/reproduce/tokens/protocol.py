"""`reproduce invbert`: train each attack on so many lines of each genre, and test it on all."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict

from embleak import __version__, cache, workers
from embleak.errors import InputError
from embleak.files import PathLike
from embleak.options import check_choices, check_seed
from embleak.report.paper import Reproduction
from embleak.reproduce.cells import Cells, output_folder
from embleak.reproduce.tokens import page, published
from embleak.reproduce.tokens.books import ALL, read_books
from embleak.reproduce.tokens.trials import RACE, Test, Trial
from embleak.tokens.attacker import SETUP_TOKENS
from embleak.tokens.attacks.base import Attacker, Effort
from embleak.tokens.loading import EncoderSource, load_encoder

_ATTACKS = ("repair", "classify", "seq2seq", RACE)
_FEWEST_LINES = 50
# For a full run, and for a quick one.
_ENCODERS = ("google-bert/bert-base-uncased", "google/bert_uncased_L-2_H-128_A-2")
_LINES = ((2755, 27_240), (275, 2755))
_TESTED = (2000, 300)
_MINUTES = (60, 0.5)

_Key = tuple[str, str, int]  # an attack, and the genre and number of the lines that it trains on


def invbert(
    *data: PathLike,
    output: PathLike | None = None,
    lines: Sequence[int] = (),
    train_on: Sequence[str] = (),
    attacks: Sequence[str] = (),
    minutes: float | None = None,
    quick: bool = False,
    encoder: EncoderSource | None = None,
    column: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
    device: str | None = None,
    scheduler: workers.Scheduler = None,
) -> Reproduction:
    """Run InvBERT's experiments on some books, and the default attack on the same lines.

    Each attack trains on each number of `lines` from each genre in `train_on`. Without that, it
    trains on all the books at every size, and on each genre at the smallest. One of the paper's
    models stops after `minutes`. The result also has every cell that is kept in `output`.
    """
    check_seed(seed)
    lines, minutes = sorted(lines or _LINES[quick]), _MINUTES[quick] if minutes is None else minutes
    attacks = check_choices("attack", attacks, _ATTACKS)
    if lines[0] < _FEWEST_LINES:
        raise InputError(f"--lines is {lines[0]}. Give {_FEWEST_LINES} or more.")
    if not 0 < minutes < sys.maxsize:
        raise InputError(f"--minutes is {minutes}. Give a number above 0.")
    books = read_books(data, column, encoding, _TESTED[quick], seed)
    sets = [(domain, count) for domain in train_on or [ALL] for count in lines]
    raced = sets[len(lines) - 1]
    sets += [] if train_on else [(genre, lines[0]) for genre in books.genres]
    public = {key: books.training(*key) for key in sets}

    with output_folder(output, "invbert", books.files) as folder:
        model = load_encoder(encoder or _ENCODERS[quick], device=device)
        test = Test(books, model)
        cells = Cells(
            folder.absolute(), ["invbert", books.fingerprint, model.revision, model.layer, quick]
        )

        def trials_of(keys: Sequence[_Key], seconds: float) -> list[Trial]:
            def run(key: _Key) -> Trial:
                attack, domain, count = key
                tokens = SETUP_TOKENS["quick" if quick else "full"] if attack == "repair" else None
                effort, own = Effort(small=quick, seconds=seconds), cells.path(key)
                attacker = Attacker(
                    model, public[domain, count], tokens or sys.maxsize, seed, effort
                )
                if attack in ("repair", RACE):  # Their times must cover the whole set-up.
                    shutil.rmtree(own, ignore_errors=True)
                with cache.kept_in(own):
                    found = test.run(attack, domain, attacker)
                if found.converged or attack == RACE:
                    shutil.rmtree(own, ignore_errors=True)
                return found

            def is_enough(key: _Key, kept: Trial) -> bool:
                if key[0] == RACE:
                    return kept.limit == seconds
                return kept.converged or (kept.limit or 0) >= seconds

            return cells.get(Trial, keys, run, is_enough)

        with workers.using(scheduler, model.model):
            trials_of([(a, *key) for a in attacks if a != RACE for key in sets], 60 * minutes)
            if RACE in attacks:
                (own,) = trials_of([("repair", *raced)], 60 * minutes)
                trials_of([(RACE, *raced)], own.seconds)

        trials = sorted(
            cells.kept(Trial), key=lambda t: (t.trained_on != ALL, t.trained_on, t.lines)
        )
        settings = {
            "embleak": __version__,
            "encoder": f"{model.name}@{model.revision}",
            "books": len(books.files),
            "test_lines": len(books.test),
            "quick": quick,
            "seed": seed,
        }
        quoted = [test.originals[index].passage.text for index in test.quoted]
        figures = {"published": published.FIGURES, "cells": list(map(asdict, trials))}
        blocks = page.blocks(trials, books.genres, quoted)
        result = Reproduction("invbert", page.TITLE, settings, blocks, figures)
        if output is not None:
            result.save(output)
        return result

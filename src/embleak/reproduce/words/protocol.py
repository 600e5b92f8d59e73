"""`reproduce invernet`: compare the methods, and run the grid, on each data set."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import product
from typing import Any, get_args

from embleak import __version__, workers
from embleak.devices import choose_device
from embleak.errors import InputError
from embleak.files import PathLike
from embleak.options import Method, check_choices, check_seed
from embleak.report.paper import Block, Reproduction
from embleak.reproduce.cells import Cells, output_folder
from embleak.reproduce.words import page, published
from embleak.reproduce.words.drift import Drift, drift
from embleak.reproduce.words.news import News, read_news
from embleak.reproduce.words.trials import OTHER_SET, SAME_SET, Arena, Setting, Trial
from embleak.reproduce.words.worlds import Scale, draw_targets
from embleak.words.attacks.thesis.focus import DOCUMENTS, SAMPLES

# For a full run, and for a quick one.
_SCALES = (
    Scale(
        100, 3, published.SAMPLES, published.DOCUMENTS, (SAMPLES, DOCUMENTS), (50, 100, 200, 400)
    ),
    Scale(25, 1, (2, 5), (5, 10), (5, 10), (25, 50)),
)
_TARGETS, _GRID_TARGETS = (100, 6), (10, 3)
_IN_THE_GRID = ("logistic", "control", "refine")


def invernet(
    *data: PathLike,
    output: PathLike | None = None,
    targets: int | None = None,
    grid_targets: int | None = None,
    attacks: Sequence[str] = (),
    embeddings: Sequence[Method] = (),
    quick: bool = False,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    seed: int = 0,
    device: str | None = None,
    scheduler: workers.Scheduler = None,
) -> Reproduction:
    """Run the thesis's experiments on each data set, with the control and the default attack.

    The methods are compared on `targets` words, and the grid is run on `grid_targets` words for
    each of `embeddings`; 0 leaves either out. The result also has every cell kept in `output`.
    """
    check_seed(seed)
    choose_device(device)
    attacks = check_choices("attack", attacks, list(page.NAMES))
    embeddings = check_choices("embedding", embeddings, get_args(Method))
    targets = _TARGETS[quick] if targets is None else targets
    grid_targets = _GRID_TARGETS[quick] if grid_targets is None else grid_targets
    for option, count in (("--targets", targets), ("--grid-targets", grid_targets)):
        if count < 0 or count == 1:
            raise InputError(f"{option} is {count}. Give 2 or more, or 0 to leave that part out.")
    if not data:
        raise InputError("There is no data. Give one or two files of news items.")
    scale, sets = _SCALES[quick], [read_news(path, columns, encoding) for path in data]
    if len({news.name for news in sets}) < len(sets):
        raise InputError("Two data sets have the same name. Give each once, or rename one.")
    drawn = [draw_targets(news, max(targets, grid_targets, 1), scale, seed) for news in sets]
    compared = [Setting(a, *(scale.best if a == "invernet" else ())) for a in attacks]
    grid = [Setting(attack) for attack in attacks if attack in _IN_THE_GRID]
    if "invernet" in attacks:
        grid += [Setting("invernet", n, b) for b, n in product(scale.documents, scale.samples)]

    blocks: list[Block] = []
    figures = {}
    files = [file for news in sets for file in news.files]
    with output_folder(output, "invernet", files) as folder, workers.using(scheduler):
        for news, words, other in zip(sets, drawn, [*sets[1:], sets[0]], strict=True):
            negatives = {OTHER_SET: other} if other is not news else {}
            scope = ["invernet", news.fingerprint, quick, seed]
            methods, cells = Cells(folder, [*scope, other.fingerprint]), Cells(folder, scope)
            against = negatives | {SAME_SET: news}
            arena = Arena(news, words[:targets], "cbow", scale, seed, device, against)
            methods.get(Trial, [[s, targets] for s in compared if targets], partial(_run, arena))
            for embedding in embeddings if grid_targets else ():
                arena = Arena(news, words[:grid_targets], embedding, scale, seed, device, {})
                cells.get(Trial, [[s, grid_targets, embedding] for s in grid], partial(_run, arena))
            (picture,) = cells.get(Drift, [[words]], partial(_drift, news, scale, seed))
            kept = methods.kept(Trial), cells.kept(Trial)
            blocks += page.blocks(news.name, *kept, scale.best, picture)
            figures[news.name] = {
                "items": len(news.items),
                "targets": words,
                "methods": list(map(asdict, kept[0])),
                "grid": list(map(asdict, kept[1])),
                "drift": asdict(picture),
            }
    settings = {"embleak": __version__, "private_items": scale.private, "splits": scale.splits}
    result = Reproduction(
        "invernet",
        page.TITLE,
        settings | {"quick": quick, "seed": seed},
        blocks,
        {"published": published.FIGURES, "data": figures},
    )
    if output is not None:
        result.save(output)
    return result


def _run(arena: Arena, key: Sequence[Any]) -> Trial:
    return arena.run(key[0])


def _drift(news: News, scale: Scale, seed: int, key: Sequence[list[str]]) -> Drift:
    return drift(news, key[0], scale.private, seed)

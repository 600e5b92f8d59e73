"""The thesis's tables and figures for one data set, from the cells that have been run."""

from collections.abc import Iterator, Sequence

from embleak.report import charts
from embleak.report.paper import Block, Heading, Table, Value, duration, rate
from embleak.reproduce.words import published, scoring
from embleak.reproduce.words.drift import Drift
from embleak.reproduce.words.membership import TOPS
from embleak.reproduce.words.trials import OTHER_SET, SAME_SET, Trial

TITLE = "Invernet: co-occurrence from fine-tuned word vectors"
NAMES = {
    "motion": "Motion",
    "stacked": "Stacked",
    "logistic": "Logistic",
    "invernet": "Invernet",
    "control": "control",
    "refine": "embleak's default",
}
EMBEDDINGS = {"cbow": "CBOW", "skipgram": "skip-gram", "glove": "GloVe"}

_PROTOCOLS = (
    "“Code” is the protocol of the authors' code, and compares with the thesis: words next to the "
    "target, among those within 3 of it anywhere; macro F1 at the threshold and split that suit "
    "the answers best. “Rules” is embleak's: words within 5 of the target, among all that moved; "
    "F1 of that class, on one split, at a threshold from public text. The control reads no vector. "
    "Brackets hold 95% intervals over target words. A time covers shadows, fitting and guessing."
)
_MEASURES = ("thesis F1", "thesis AUC", "code F1", "code AUC", "rules F1", "rules AUC")


def blocks(
    name: str, compared: Sequence[Trial], grid: Sequence[Trial], best: tuple[int, int], drift: Drift
) -> list[Block]:
    # Where a cell was run more than once, it is shown with its most targets.
    methods = {t.attack: t for t in sorted(compared, key=lambda trial: trial.targets)}
    methods = {attack: methods[attack] for attack in NAMES if attack in methods}
    cells = {
        (t.embedding, t.attack, t.samples, t.documents): t
        for t in sorted(grid, key=lambda trial: trial.targets)
    }
    header = ["method", *_MEASURES, "targets", "time", "hardware"]
    found: list[Block] = [
        Heading(f"{name}: the methods, on CBOW vectors"),
        Table(header, list(_methods(name, methods)), name, is_main=True),
        _PROTOCOLS,
        Heading(f"{name}: by the number of samples, N, and their size, B"),
        Table(["vectors", *header], list(_grid(name, cells)), labels=2),
    ]
    invernets = {
        label: cells[key]
        for e, label in EMBEDDINGS.items()
        if (key := (e, "invernet", *best)) in cells
    }
    curves = {
        "By method": {NAMES[attack]: _roc(trial) for attack, trial in methods.items()},
        "Invernet, by vectors": {label: _roc(trial) for label, trial in invernets.items()},
    }
    if curves := {title: series for title, series in curves.items() if series}:
        caption = "ROC curves by the code's protocol, averaged vertically over the targets."
        found.append(charts.curves(curves, "false positive rate", "true positive rate", caption))
    maps = {
        f"{NAMES[setting[0]]}, {label}": cells[embedding, *setting].heat
        for setting in (("logistic", 0, 0), ("invernet", *best), ("refine", 0, 0))
        for embedding, label in EMBEDDINGS.items()
        if (embedding, *setting) in cells
    }
    if maps:
        caption = "1 − |prediction − truth|. Each row is a target, and each column a band of words."
        found.append(
            charts.heat_maps(
                maps, "rarer ← words → commoner", "commoner ← targets → rarer", caption
            )
        )
    caption = (
        f"“{drift.target}”, with its nearest words after the first fine-tuning (blue squares) and "
        "after the second (red triangles)."
    )
    found += [Heading(f"{name}: drift"), charts.word_maps(drift.panels, caption)]
    return found + (_documents(name, list(methods.values())) if methods else [])


def _roc(trial: Trial) -> dict[float, float]:
    return dict(zip(scoring.FALSE_POSITIVE_RATES, trial.roc, strict=True))


def _row(paper: Sequence[Sequence[float]], trial: Trial | None) -> list[Value]:
    """`paper` has the thesis's two figures for each data set that they may be from."""
    row: list[Value] = [" / ".join(f"{own[at]:.2f}" for own in paper) for at in range(2)]
    if trial is None:
        return [*row, "not run"]
    row += [rate(*value) for value in (*trial.by_the_code.values(), *trial.by_our_rules.values())]
    return [*row, str(trial.targets), duration(trial.seconds), trial.hardware]


def _methods(name: str, methods: dict[str, Trial]) -> Iterator[list[Value]]:
    tables = [published.METHODS[own] for own in published.data_sets(name)]
    for attack, label in NAMES.items():
        yield [label, *_row([t[attack] for t in tables if attack in t], methods.get(attack))]


def _grid(name: str, cells: dict[tuple[str, str, int, int], Trial]) -> Iterator[list[Value]]:
    run = {key[2:] for key in cells if key[1] == "invernet"}
    for embedding, label in EMBEDDINGS.items():
        tables = [published.GRID[own][embedding] for own in published.data_sets(name)]
        papers = {
            setting: [[row[at] for row in table] for table in tables]
            for at, setting in enumerate(published.SETTINGS)
        }
        for setting in sorted(run or papers):
            row = _row(papers.get(setting, []), cells.get((embedding, "invernet", *setting)))
            yield [label, "N {}, B {}".format(*setting), *row]
        for attack in ("logistic", "control", "refine"):
            yield [label, NAMES[attack], *_row([], cells.get((embedding, attack, 0, 0)))]


def _documents(name: str, trials: Sequence[Trial]) -> list[Block]:
    found: list[Block] = [Heading(f"{name}: membership")]
    header = ["positives", "method", *(f"hit ratio at {top}" for top in TOPS), "NDCG"]
    for source in (OTHER_SET, SAME_SET):
        rows: list[list[Value]] = []
        for size in sorted(
            {size for t in trials for size in t.membership.get(source, ())}, key=int
        ):
            if source == OTHER_SET and (paper := published.MEMBERSHIP.get(int(size))):
                rows.append([size, "Invernet, thesis", *map(rate, paper)])
            rows += [
                [size, NAMES[trial.attack], *(rate(*value) for value in ratios.values())]
                for trial in trials
                if (ratios := trial.membership.get(source, {}).get(size))
            ]
        found.append(Table(header, rows or [["not run"]], f"Negatives from the {source}", labels=2))
    rows = [["Invernet, thesis", "", f"over {published.RECONSTRUCTION}, as people judged it"]]
    for trial in trials:
        quoted = [
            stretch
            for target, words in trial.fragments.items()
            for word in [(f"{target}:", False), *words, ("·", False)]
            for stretch in ((word[0] or "…", word[1]), (" ", False))
        ]
        rows.append([NAMES[trial.attack], quoted[:-2], rate(*trial.reconstruction)])
    return [
        *found,
        "One private item stands among the four that share most words with it, so chance is 0.2 at "
        "1. The default attack uses its own membership score, and the others the Hamming distance.",
        Heading(f"{name}: sequence reconstruction"),
        Table(["method", "the first targets, with errors marked", "words right"], rows, labels=2),
        "The four words beside each target, against the stretch of private text that is most like "
        "them. The default attack takes them from its phrases, and the others expand the window.",
    ]

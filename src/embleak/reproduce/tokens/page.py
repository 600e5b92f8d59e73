"""InvBERT's tables and Figure 3, from the cells that have been run."""

from collections.abc import Iterator, Sequence

from embleak.report import charts
from embleak.report.paper import Block, Heading, Table, Value, duration, rate
from embleak.reproduce.tokens import published
from embleak.reproduce.tokens.books import ALL
from embleak.reproduce.tokens.trials import MEASURES, RACE, Trial

TITLE = "InvBERT: text from BERT's token vectors"
_NAMES = {"classify": "Classify", "seq2seq": "Seq2Seq", "repair": "embleak's default"}
_LABELS = dict(zip(MEASURES, ("BLEU", "3-gram", "4-gram", "exact"), strict=True))
_EXACT = "exact_sequences"


def blocks(trials: Sequence[Trial], genres: Sequence[str], quoted: Sequence[str]) -> list[Block]:
    races = [trial for trial in trials if trial.attack == RACE]
    trials = [trial for trial in trials if trial.attack != RACE]
    header = ["lines", "attack", *_LABELS.values(), "time", "training", "hardware"]
    found: list[Block] = [
        Heading("Trained and tested on all the books"),
        Table(header, list(_side_by_side(trials)), labels=2, is_main=True),
        "The paper's rows are from its own Gutenberg sample. The control guesses from the training "
        "lines and a test line's length. Brackets hold 95% intervals. A time covers encoding the "
        "training lines, training, and inverting the test.",
    ]
    if races:
        found += [Heading("In equal time"), _race_table(races, trials)]
    found += [Heading("By the amount of training text (Figure 3)"), _figure(trials, genres)]
    if genres:
        found.append(Heading("Across genres"))
        found += [_across(trials, genres, measure) for measure in MEASURES[::-1]]
    rows = [
        [_NAMES[attack], name, f"{lines:,}", *map(rate, exact)]
        for attack, table in published.ACROSS.items()
        for name, lines, exact in table
    ]
    header = ["attack", "trained on", "lines", *published.SETS]
    found.append(Table(header, rows, "The paper's exact sentences, across its own sets", labels=2))
    found.append(Heading("Quotations, with the errors marked"))
    for number, text in enumerate(quoted):
        versions: list[list[Value]] = [
            [f"{_NAMES[trial.attack]}, {trial.lines:,}", trial.quotations[number]]
            for trial in sorted(trials, key=lambda trial: trial.attack)
            if trial.trained_on == ALL
        ]
        found.append(Table(["original", text], versions, labels=2))
    return found


def _side_by_side(trials: Sequence[Trial]) -> Iterator[list[Value]]:
    ours = {(trial.attack, trial.lines): trial for trial in trials if trial.trained_on == ALL}
    for lines in sorted({lines for _, lines in ours} | set(published.GUTENBERG["classify"])):
        size, control = f"{lines:,}", None
        for attack, name in _NAMES.items():
            if paper := published.GUTENBERG.get(attack, {}).get(lines):
                yield [size, f"{name}, paper", *map(rate, paper)]
            if trial := ours.get((attack, lines)):
                control = trial.control[ALL]
                rates = [_rate(trial, ALL, measure) for measure in MEASURES[:-1]]
                yield [size, name, *rates, rate(*trial.scores[ALL][_EXACT]), *_cost(trial)]
            elif paper:
                yield [size, name, "not run"]
        if control:
            yield [size, "control", *(rate(control.get(measure)) for measure in MEASURES)]


def _rate(trial: Trial, genre: str, measure: str) -> str:
    return rate(*trial.scores[genre].get(measure, [None])[:1])


def _cost(trial: Trial) -> list[str]:
    epochs = f"{trial.epochs:.3g} epochs" if trial.epochs is not None else ""
    return [
        duration(trial.seconds),
        epochs + ", not converged" * (not trial.converged),
        trial.hardware,
    ]


def _race_table(races: Sequence[Trial], trials: Sequence[Trial]) -> Table:
    rows = [
        [f"{race.trained_on}, {race.lines:,}", name, rate(1 - t.scores[ALL][_EXACT][0]), *_cost(t)]
        for race in races
        for own in trials
        if (own.attack, own.trained_on, own.lines) == ("repair", race.trained_on, race.lines)
        for name, t in ((_NAMES["classify"], race), (_NAMES["repair"], own))
    ]
    header = ["trained on", "attack", "sentences wrong", "time", "training", "hardware"]
    return Table(header, rows, labels=2)


def _across(trials: Sequence[Trial], genres: Sequence[str], measure: str) -> Table:
    rows = []
    for attack, name in _NAMES.items():
        for trial in (trial for trial in trials if trial.attack == attack):
            rates = [_rate(trial, genre, measure) for genre in genres]
            control = rate(trial.control[ALL].get(measure))
            rows.append([name, trial.trained_on, f"{trial.lines:,}", *rates, control])
            rows[-1] += _cost(trial) if measure == _EXACT else []
    header = ["attack", "trained on", "lines", *genres, "control, on all"]
    header += ["time", "training", "hardware"] if measure == _EXACT else []
    return Table(header, rows, f"{_LABELS[measure]}, by the genre tested on", labels=2)


def _figure(trials: Sequence[Trial], genres: Sequence[str]) -> Block:
    panels = {}
    for measure in (MEASURES[0], _EXACT):
        for attack, table in published.GUTENBERG.items():
            column = MEASURES.index(measure)
            series = {"paper, Gutenberg": {lines: row[column] for lines, row in table.items()}}
            for source, domain in [("repair", ALL), *((attack, d) for d in (ALL, *genres))]:
                series[_NAMES[source] if source == "repair" else domain] = {
                    trial.lines: trial.scores[domain][measure][0]
                    for trial in trials
                    if (trial.attack, trial.trained_on) == (source, domain)
                    and measure in trial.scores[domain]
                }
            panels[f"{_NAMES[attack]}: {_LABELS[measure]}"] = series
    caption = "Each model is tested on the genre that it was trained on."
    return charts.curves(panels, "training lines", "", caption, logarithmic=True)

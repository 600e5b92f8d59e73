"""`embleak words ...`"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import embleak
from embleak.cli import options
from embleak.cli.terminal import check_limit, job, print_audit, print_comparison, say
from embleak.options import MAX_RISK, Method, Split
from embleak.report.wording import counted

app = typer.Typer(help="Word vectors from word2vec and GloVe.", no_args_is_help=True)

_TEXT, _RECIPE, _ATTACK = "Reading files", "The training recipe", "The attacker"
# Options that go to Python as they are: the type, the help, and what the default means.
_SHARED: dict[str, dict[str, tuple[Any, str, str | bool]]] = {
    _TEXT: {
        "split": (Split, "How text becomes sequences.", "lines for a lone file, else documents"),
        "preprocess": (
            str,
            "How text becomes words, such as thesis.",
            "as the vocabulary suggests",
        ),
        "column": (str, "A table's text column.", "text"),
        "encoding": (str, "The files' encoding, such as cp1252.", "UTF-8"),
        "trust_pickle": (bool, "Open gensim's model files, which can run any code.", False),
    },
    _RECIPE: {
        "method": (Method, "glove with --pretrained is Mittens.", "cbow"),
        "dimensions": (int, "For vectors trained from scratch.", "100"),
        "window": (int, "Words on each side that count as near.", "5"),
        "epochs": (int, "Passes over the text.", "5; 100 for glove"),
        "min_count": (int, "A rarer word gets no new vector.", "5; 1 for glove"),
        "negative": (int, "word2vec's negative samples.", "5"),
        "subsample": (float, "word2vec's threshold for frequent words.", "0.001"),
        "learning_rate": (float, "At the start.", "0.025; 0.05 for glove"),
        "mittens": (float, "GloVe's pull towards the pretrained vectors.", "0.1"),
        "resume": (bool, "Start from the pretrained output vectors too.", "if the file has them"),
        "seed": (int, "Makes a run repeatable.", "0"),
    },
    _ATTACK: {
        "public": (list[Path], "The attacker's own text. Repeatable.", "a Wikipedia excerpt"),
        "pretraining_text": (list[Path], "The pretraining corpus, if it is public.", False),
        "scheduler": (str, "A Dask scheduler's address. Its workers share the job.", False),
    },
}

Attack = Annotated[
    str,
    Option(
        help="refine, word-list, or the thesis's invernet, logistic, stacked or motion.",
        rich_help_panel=_ATTACK,
    ),
]
Pretrained = Annotated[
    Path | None, Option(help="The vectors that training starts from.", show_default="none")
]


def _command(*panels: str) -> Callable[[Callable[..., None]], None]:
    """Register a command whose `**shared` stands for the options of these panels."""

    def register(function: Callable[..., None]) -> None:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        for panel in panels:
            for name, (kind, text, default) in _SHARED[panel].items():
                flags = ["--trust-pickle"] if name == "trust_pickle" else []
                option = Option(*flags, help=text, show_default=default, rich_help_panel=panel)
                annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(
                    inspect.Parameter(name, keyword, default=None, annotation=annotation)
                )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {p.name: p.annotation for p in parameters}
        app.command()(function)

    return register


def _given(shared: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in shared.items() if value not in (None, [])}


@_command(_TEXT, _RECIPE, _ATTACK)
def audit(
    text: options.Text,
    pretrained: Pretrained = None,
    release: Annotated[Path | None, Option(help="Your own vectors, trained on this text.")] = None,
    output: options.Folder = Path("embleak-report"),
    target: Annotated[
        list[str] | None, Option(help="A word to report on, such as a name. Repeatable.")
    ] = None,
    non_members: Annotated[
        list[Path] | None, Option(help="Text from the same source that was not trained on.")
    ] = None,
    defence: options.Defence = None,
    fail_above: options.FailAbove = None,
    attack: Attack = "refine",
    **shared: Any,
) -> None:
    """Measure what word vectors say about the text that they were trained on, and write a report.

    Exit status: 2 for bad input, 3 above --fail-above, 4 if inconclusive.
    """
    with job():
        check_limit(fail_above)
        result = embleak.words.audit(
            text,
            pretrained=pretrained,
            release=release,
            defence=defence,
            attack=attack,
            output=output,
            targets=target or (),
            non_members=non_members or None,
            **_given(shared),
        )
    print_audit(result, output, fail_above)


@_command(_TEXT, _RECIPE)
def train(
    output: Annotated[
        Path,
        Option("--output", "-o", help="word2vec text; or .bin, or .model for a gensim model."),
    ],
    text: options.OptionalText = None,
    pretrained: Pretrained = None,
    defence: options.Defence = None,
    release: Annotated[
        Path | None, Option(help="Existing vectors, to apply the defence to.")
    ] = None,
    **shared: Any,
) -> None:
    """Make a release: fine-tune word vectors on a text, or train them from scratch."""
    with job():
        table = embleak.words.train(
            text or None,
            pretrained=pretrained,
            release=release,
            defence=defence,
            output=output,
            **_given(shared),
        )
    say(f"Wrote {counted(len(table), 'word')} of {table.dim} dimensions to {output}.")
    say("Such vectors can give away words and phrases of the text. Audit them before you publish.")


@_command(_TEXT, _RECIPE, _ATTACK)
def invert(
    release: Annotated[Path, typer.Argument(help="The fine-tuned vectors.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the tables.")],
    pretrained: Pretrained = None,
    candidates: Annotated[
        list[Path] | None, Option(help="Documents that may or may not have been trained on.")
    ] = None,
    target: Annotated[
        list[str] | None, Option(help="A word for one of the thesis's attacks. Repeatable.")
    ] = None,
    defence: options.AppliedDefence = None,
    attack: Attack = "refine",
    **shared: Any,
) -> None:
    """Recover pairs of words, phrases and members from a release alone."""
    with job():
        result = embleak.words.invert(
            release,
            pretrained=pretrained,
            candidates=candidates or None,
            defence=defence,
            attack=attack,
            targets=target or (),
            output=output,
            **_given(shared),
        )
    say(f"Assumed recipe: {result.recipe}.")
    pairs, phrases = counted(len(result.pairs), "pair"), counted(len(result.phrases), "phrase")
    say(f"Wrote {pairs} and {phrases} to {output}.")
    if result.members is not None:
        found = sum(candidate.member for candidate in result.members)
        say(f"{found:,} of {counted(len(result.members), 'candidate')} seem to be members.")
    say("Those files are as private as the text, and only you can read them.")


@_command(_TEXT, _RECIPE, _ATTACK)
def compare(
    text: options.Text,
    pretrained: Pretrained = None,
    defences: options.Defences = None,
    labels: options.Labels = None,
    max_risk: options.MaxRisk = MAX_RISK,
    output: options.Folder = Path("embleak-comparison"),
    **shared: Any,
) -> None:
    """Find the most useful defence that keeps the risk under a limit, if there is one."""
    with job():
        result = embleak.words.compare(
            text,
            pretrained=pretrained,
            defences=defences or (),
            labels=labels,
            max_risk=max_risk,
            output=output,
            **_given(shared),
        )
    print_comparison(result, output)

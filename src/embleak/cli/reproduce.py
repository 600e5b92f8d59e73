"""`embleak reproduce ...`"""

from pathlib import Path
from typing import Annotated, cast

import typer

import embleak
from embleak.cli import options
from embleak.cli.terminal import job, print_reproduction
from embleak.options import Method

app = typer.Typer(help="Each paper's experiments, beside the default attack.", no_args_is_help=True)

_Folder = Annotated[
    Path, typer.Option("--output", "-o", help="For the page, the JSON and the finished cells.")
]
_Quick = Annotated[bool, typer.Option("--quick", help="Every method and figure, at a small size.")]
_Seed = Annotated[int, typer.Option(help="Fixes the splits and the training.")]
_OUTPUT = Path("embleak-reproduction")


@app.command()
def invbert(
    data: Annotated[list[Path], typer.Argument(help="Books. A books.csv gives their genres.")],
    output: _Folder = _OUTPUT,
    quick: _Quick = False,
    lines: Annotated[
        list[int] | None,
        typer.Option(help="A number of training lines. Repeatable.", show_default="2755 and 27240"),
    ] = None,
    train_on: Annotated[
        list[str] | None, typer.Option(help="A genre, or all. Repeatable.", show_default="each")
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="classify, seq2seq, repair or classify-in-equal-time. Repeatable.",
            show_default="each",
        ),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(help="The longest that one model may train.", show_default="60")
    ] = None,
    encoder: options.OptionalEncoder = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    seed: _Seed = 0,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """InvBERT: Classify and Seq2Seq, by training size and across genres."""
    with job():
        result = embleak.reproduce.invbert(
            *data,
            output=output,
            lines=lines or (),
            train_on=train_on or (),
            attacks=attack or (),
            minutes=minutes,
            quick=quick,
            encoder=encoder,
            column=column,
            encoding=encoding,
            seed=seed,
            device=device,
            scheduler=scheduler,
        )
    print_reproduction(result, output)


@app.command()
def invernet(
    data: Annotated[list[Path], typer.Argument(help="News items: a file for each data set.")],
    output: _Folder = _OUTPUT,
    quick: _Quick = False,
    targets: Annotated[
        int | None, typer.Option(help="Target words to compare the methods on.", show_default="100")
    ] = None,
    grid_targets: Annotated[
        int | None, typer.Option(help="Target words for the N by B grid.", show_default="10")
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="motion, stacked, logistic, invernet, control or refine. Repeatable.",
            show_default="each",
        ),
    ] = None,
    embedding: Annotated[
        list[str] | None,
        typer.Option(
            help="cbow, skipgram or glove, for the grid. Repeatable.", show_default="each"
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(help="A text column. Repeatable.", show_default="title, description, text"),
    ] = None,
    encoding: options.Encoding = None,
    seed: _Seed = 0,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Invernet and its baselines: contexts, the grid, membership and reconstruction."""
    with job():
        result = embleak.reproduce.invernet(
            *data,
            output=output,
            targets=targets,
            grid_targets=grid_targets,
            attacks=attack or (),
            embeddings=cast(list[Method], embedding or []),
            quick=quick,
            columns=column or (),
            encoding=encoding,
            seed=seed,
            device=device,
            scheduler=scheduler,
        )
    print_reproduction(result, output)

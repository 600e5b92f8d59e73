"""The options that several commands share, each described once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from embleak import options

_TEXT, _ATTACK = "Reading text", "The attacker"

_FILES = Argument(help="Files or folders: plain text, TEI XML, CSV, TSV, JSON Lines or Parquet.")
Text = Annotated[list[Path], _FILES]
OptionalText = Annotated[list[Path] | None, _FILES]
Folder = Annotated[Path, Option("--output", "-o", help="The folder for the report.")]
FailAbove = Annotated[
    float | None, Option(metavar="RISK", help="Exit with status 3 if the upper bound is higher.")
]
_ENCODER = Option("--encoder", help="A Hugging Face model name, or a model's folder.")
Encoder = Annotated[str, _ENCODER]
OptionalEncoder = Annotated[str | None, _ENCODER]
Layer = Annotated[
    int | None,
    Option(
        help="The hidden state: 0 is the embedding layer.",
        show_default="the release's, or the last",
    ),
]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:N or mps.", show_default="the best present")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers share the job.")
]
Split = Annotated[options.Split, Option(help="How text becomes sequences.", rich_help_panel=_TEXT)]
Column = Annotated[
    str | None, Option(help="A table's text column.", show_default="text", rich_help_panel=_TEXT)
]
Encoding = Annotated[
    str | None,
    Option(help="The files' encoding, such as cp1252 or utf-16.", rich_help_panel=_TEXT),
]
Attack = Annotated[
    str,
    Option(
        help="repair, the weaker readout, or InvBERT's classify or seq2seq.",
        rich_help_panel=_ATTACK,
    ),
]
Public = Annotated[
    list[Path] | None,
    Option(
        help="The attacker's own text. Repeat it for more files.",
        show_default="a Wikipedia excerpt",
        rich_help_panel=_ATTACK,
    ),
]
Setup = Annotated[
    options.Setup,
    Option(help="quick takes a quarter of the time, and recovers less.", rich_help_panel=_ATTACK),
]
Seed = Annotated[int, Option(help="Fixes the sample and the set-up.", rich_help_panel=_ATTACK)]
Pooling = Annotated[
    options.Pooling | None,
    Option(help="How a word's pieces became one vector.", show_default="found from the release"),
]
Candidates = Annotated[
    list[str] | None,
    Option("--candidate", help="Another model that may have made the release. Repeatable."),
]
Download = Annotated[
    bool, Option("--download", help="Fetch common models, up to 1.1 GB each, to find the encoder.")
]
_DEFENCES = "Such as noise:0.5 or quantise:4. Chain them with +."
Defence = Annotated[str | None, Option(help=f"A defence to apply. {_DEFENCES}")]
AppliedDefence = Annotated[
    str | None, Option("--defence", help=f"The defence that was applied. {_DEFENCES}")
]
Defences = Annotated[
    list[str] | None,
    Option("--defence", help=f"One to try. Repeatable. {_DEFENCES}", show_default="a usual set"),
]
Labels = Annotated[
    str | None,
    Option(help="For usefulness: a column, or a CSV of file and label (FILE or FILE:COLUMN)."),
]
MaxRisk = Annotated[float, Option(metavar="RISK", help="The highest upper bound to accept.")]
Release = Annotated[Path, Argument(help="The vectors: a file, or a folder of shards.")]

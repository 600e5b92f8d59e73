"""`embleak tokens ...`"""

from pathlib import Path
from typing import Annotated

import typer

import embleak
from embleak.cli import options
from embleak.cli.terminal import check_limit, job, print_audit, say
from embleak.options import SAMPLE

app = typer.Typer(help="Per-token vectors from BERT and its kind.", no_args_is_help=True)


@app.command()
def audit(
    text: options.Text,
    encoder: options.OptionalEncoder = None,
    release: Annotated[
        Path | None, typer.Option(help="Your own vectors of this text: .safetensors or .npz.")
    ] = None,
    output: options.Folder = Path("embleak-report"),
    layer: options.Layer = None,
    sample: Annotated[int, typer.Option(help="How many sequences to draw at random.")] = SAMPLE,
    everything: Annotated[bool, typer.Option("--all", help="Attack every sequence.")] = False,
    fail_above: options.FailAbove = None,
    split: options.Split = "sentences",
    column: options.Column = None,
    encoding: options.Encoding = None,
    attack: options.Attack = "repair",
    public: options.Public = None,
    setup: options.Setup = "full",
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Measure how much of a text comes back from its vectors, and write a report.

    Exit status: 2 for bad input, 3 above --fail-above, 4 if inconclusive.
    """
    with job():
        check_limit(fail_above)
        result = embleak.tokens.audit(
            text,
            encoder=encoder,
            release=release,
            output=output,
            layer=layer,
            split=split,
            column=column,
            encoding=encoding,
            attack=attack,
            public=public or None,
            setup=setup,
            sample=None if everything else sample,
            seed=seed,
            device=device,
        )
    print_audit(result, output, fail_above)


@app.command()
def encode(
    text: options.Text,
    encoder: options.Encoder,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The release: .safetensors or .npz.")
    ],
    layer: options.Layer = None,
    split: options.Split = "sentences",
    column: options.Column = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
) -> None:
    """Make a release: one vector for each token of a text."""
    with job():
        release = embleak.tokens.encode(
            text,
            encoder=encoder,
            output=output,
            layer=layer,
            split=split,
            column=column,
            encoding=encoding,
            device=device,
        )
    say(f"Wrote {release.tokens:,} vectors in {len(release):,} sequences to {output}.")
    say("The text can be recovered from such vectors. Audit them before you publish.")


@app.command()
def invert(
    release: Annotated[Path, typer.Argument(help="The vectors: .safetensors or .npz.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The text, as JSON Lines.")],
    encoder: options.OptionalEncoder = None,
    layer: options.Layer = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    attack: options.Attack = "repair",
    public: options.Public = None,
    setup: options.Setup = "full",
    seed: options.Seed = 0,
    device: options.Device = None,
) -> None:
    """Recover the text from a release alone."""
    with job():
        result = embleak.tokens.invert(
            release,
            encoder=encoder,
            output=output,
            layer=layer,
            attack=attack,
            public=public or None,
            column=column,
            encoding=encoding,
            setup=setup,
            seed=seed,
            device=device,
        )
    say(f"Wrote {len(result.sequences):,} sequences, {result.verified:,} verified, to {output}.")
    if result.verified < len(result.sequences) / 2:
        say("Most are not verified. That is no sign of a low risk: check the encoder and layer.")
    say("That file is as private as the text, and only you can read it.")

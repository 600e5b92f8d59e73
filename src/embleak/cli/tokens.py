"""`embleak tokens ...`"""

from pathlib import Path
from typing import Annotated

import typer

import embleak
from embleak.cli import options
from embleak.cli.terminal import check_limit, job, print_audit, say
from embleak.options import QUERIES, SAMPLE

app = typer.Typer(help="Per-token vectors from BERT and its kind.", no_args_is_help=True)


@app.command()
def audit(
    text: options.Text,
    encoder: options.OptionalEncoder = None,
    release: Annotated[
        Path | None, typer.Option(help="Your own vectors of this text: a file or a folder.")
    ] = None,
    output: options.Folder = Path("embleak-report"),
    layer: options.Layer = None,
    pooling: options.Pooling = None,
    candidate: options.Candidates = None,
    download: options.Download = False,
    attacker: Annotated[
        str,
        typer.Option(
            help="white has the weights, gray can call them, black has known text; or all."
        ),
    ] = "white",
    queries: Annotated[
        int, typer.Option(help="Tokens that a gray box may have encoded.")
    ] = QUERIES,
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
            attacker=attacker,
            queries=queries,
            pooling=pooling,
            candidates=candidate or (),
            download=download,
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
    release: options.Release,
    output: Annotated[Path, typer.Option("--output", "-o", help="The text, as JSON Lines.")],
    encoder: options.OptionalEncoder = None,
    pairs: Annotated[
        tuple[Path, Path] | None,
        typer.Option(
            metavar="TEXT VECTORS", help="Known text and its vectors, for an unknown encoder."
        ),
    ] = None,
    excerpt: Annotated[
        Path | None, typer.Option(help="Part of the release's own text, for an unknown encoder.")
    ] = None,
    layer: options.Layer = None,
    pooling: options.Pooling = None,
    candidate: options.Candidates = None,
    download: options.Download = False,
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
            pairs=pairs,
            excerpt=excerpt,
            pooling=pooling,
            candidates=candidate or (),
            download=download,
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
    say(f"The attack went by {result.source}.")
    if pairs or excerpt:
        say("Nothing can be verified without the encoder.")
    elif result.verified < len(result.sequences) / 2:
        say("Most are not verified. That is no sign of a low risk: check the encoder and layer.")
    say("That file is as private as the text, and only you can read it.")


@app.command()
def identify(
    release: options.Release,
    candidate: options.Candidates = None,
    download: options.Download = False,
    device: options.Device = None,
) -> None:
    """Find the encoder and layer that made a release."""
    with job():
        found = embleak.tokens.identify(
            release, candidates=candidate or (), download=download, device=device
        )
    say(str(found), style="bold")
    for clue in found.evidence:
        defect = "" if clue.defect is None else f", {clue.defect:.0e} from its layer norm"
        say(f"{clue.encoder}, {clue.layers}: {clue.verdict} (distance {clue.distance:.2f}{defect})")

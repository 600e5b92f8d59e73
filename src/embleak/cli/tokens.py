"""`embleak tokens ...`"""

from pathlib import Path
from typing import Annotated

import typer

import embleak
from embleak.cli import options
from embleak.cli.terminal import check_limit, job, print_audit, print_comparison, say
from embleak.defence import NONE
from embleak.options import COMPARED, MAX_RISK, QUERIES, SAMPLE

app = typer.Typer(help="Per-token vectors from BERT and its kind.", no_args_is_help=True)


@app.command()
def audit(
    text: options.Text,
    encoder: options.OptionalEncoder = None,
    release: Annotated[
        Path | None, typer.Option(help="Your own vectors of this text: a file or a folder.")
    ] = None,
    defence: options.Defence = None,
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
    scheduler: options.Scheduler = None,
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
            defence=defence,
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
            scheduler=scheduler,
        )
    print_audit(result, output, fail_above)


@app.command()
def encode(
    output: Annotated[
        str,
        typer.Option("--output", "-o", help="The release: .safetensors, .npz, or a folder/."),
    ],
    text: options.OptionalText = None,
    encoder: options.OptionalEncoder = None,
    defence: options.Defence = None,
    release: Annotated[
        Path | None, typer.Option(help="Existing vectors, to apply the defence to.")
    ] = None,
    seed: Annotated[
        int, typer.Option(help="Has no effect: a defence's secret is never repeated.")
    ] = 0,
    layer: options.Layer = None,
    split: options.Split = "sentences",
    column: options.Column = None,
    encoding: options.Encoding = None,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Make a release: one vector for each token of a text."""
    with job():
        made = embleak.tokens.encode(
            text or None,
            release=release,
            defence=defence,
            encoder=encoder,
            output=output,
            layer=layer,
            split=split,
            column=column,
            encoding=encoding,
            device=device,
            scheduler=scheduler,
        )
    say(f"Wrote {made.tokens:,} vectors in {len(made):,} sequences to {output}.")
    say("Such vectors can give the text away. Audit them before you publish.")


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
    defence: options.AppliedDefence = None,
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
    scheduler: options.Scheduler = None,
) -> None:
    """Recover the text from a release alone."""
    with job():
        result = embleak.tokens.invert(
            release,
            pairs=pairs,
            excerpt=excerpt,
            defence=defence,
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
            scheduler=scheduler,
        )
    say(f"Wrote {len(result.sequences):,} sequences, {result.verified:,} verified, to {output}.")
    say(f"The attack went by {result.source}.")
    if result.defence != NONE:
        say(f"It adapted to {result.defence}. Behind a defence, right text is often not verified.")
    elif pairs or excerpt:
        say("Nothing can be verified without the encoder.")
    elif result.verified < len(result.sequences) / 2:
        say("Most are not verified. That is no sign of a low risk: check the encoder and layer.")
    say("That file is as private as the text, and only you can read it.")


@app.command()
def compare(
    text: options.Text,
    encoder: options.Encoder,
    defences: options.Defences = None,
    labels: options.Labels = None,
    max_risk: options.MaxRisk = MAX_RISK,
    output: options.Folder = Path("embleak-comparison"),
    layer: options.Layer = None,
    sample: Annotated[int, typer.Option(help="Sequences to attack for each defence.")] = COMPARED,
    split: options.Split = "sentences",
    column: options.Column = None,
    encoding: options.Encoding = None,
    public: options.Public = None,
    setup: options.Setup = "full",
    seed: options.Seed = 0,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the most useful defence that keeps the risk under a limit, if there is one."""
    with job():
        result = embleak.tokens.compare(
            text,
            encoder=encoder,
            defences=defences or (),
            labels=labels,
            max_risk=max_risk,
            output=output,
            layer=layer,
            sample=sample,
            split=split,
            column=column,
            encoding=encoding,
            public=public or None,
            setup=setup,
            seed=seed,
            device=device,
            scheduler=scheduler,
        )
    print_comparison(result, output)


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

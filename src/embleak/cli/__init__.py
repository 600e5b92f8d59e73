"""The command line: it parses, calls and prints."""

from pathlib import Path
from typing import Annotated

import typer

import embleak
from embleak.cli import cache, options, reproduce, tokens, words
from embleak.cli.terminal import job, print_audit, say

_DEMO_ENCODER = "google-bert/bert-base-uncased"
_DEMO_SAMPLE = 100
_DEMO_ITEMS = 12

app = typer.Typer(
    help="Find out how much text your embeddings give away, before you publish them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can show local variables, which hold private text.
)
app.add_typer(tokens.app, name="tokens")
app.add_typer(words.app, name="words")
app.add_typer(reproduce.app, name="reproduce")
app.add_typer(cache.app, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"embleak {embleak.__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""


@app.command()
def demo(
    output: options.Folder = Path("embleak-demo"),
    encoder: options.Encoder = _DEMO_ENCODER,
    device: options.Device = None,
) -> None:
    """Audit token vectors and word vectors of real news text."""
    from embleak.text.public import lee_news, wikipedia_articles

    news, articles = lee_news(), wikipedia_articles()
    say(
        f"1. Token vectors: {_DEMO_SAMPLE} sentences of the Lee news corpus, encoded by {encoder}. "
        "The demo uses the quick set-up; a real audit practises for longer and recovers more."
    )
    with job():
        audit = embleak.tokens.audit(
            news,
            encoder=encoder,
            output=output / "tokens",
            setup="quick",
            sample=_DEMO_SAMPLE,
            device=device,
        )
    print_audit(audit, output / "tokens")
    say("")
    say(f"2. Word vectors: skip-gram, pretrained on Wikipedia, fine-tuned on {_DEMO_ITEMS} items.")
    with job():
        word_audit = embleak.words.audit(
            news[:_DEMO_ITEMS],
            pretrained=embleak.words.train(articles, method="skipgram", dimensions=50),
            non_members=news[_DEMO_ITEMS:],
            output=output / "words",
            min_count=1,
        )
    print_audit(word_audit, output / "words")


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="Token vectors or word vectors.")],
    encoding: options.Encoding = None,
    trust_pickle: Annotated[
        bool,
        typer.Option("--trust-pickle", help="Open gensim's model files, which can run any code."),
    ] = False,
) -> None:
    """Say what a vector file is, and what it holds in the clear."""
    with job():
        found = embleak.inspect(file, encoding=encoding, trust_pickle=trust_pickle)
    for line in str(found).split("\n"):
        say(line)


def main() -> None:
    app()

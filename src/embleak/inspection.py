"""`inspect`: what a vector file is, and what it holds in the clear."""

from dataclasses import dataclass
from html import escape
from pathlib import Path

from embleak.array_files import format_of
from embleak.defence import NONE
from embleak.files import PathLike
from embleak.report.wording import counted


@dataclass(frozen=True)
class Inspection:
    kind: str  # "tokens" or "words"
    layout: str
    vectors: int
    dim: int
    number_type: str
    sequences: int | None  # for tokens
    layers: int
    encoder: str | None  # if the file names it
    in_the_clear: list[str]
    gives_text_away: bool
    defence: str = NONE  # if the file names one
    caveat: str = ""

    def __str__(self) -> str:
        sequences = f" in {counted(self.sequences, 'sequence')}" if self.sequences else ""
        layers = f", at each of {self.layers} layers" * (self.layers > 1)
        lines = [
            "This file gives its text away with no attack at all." * self.gives_text_away,
            f"{self.kind[:-1].title()} vectors: {self.layout}.",
            f"{counted(self.vectors, 'vector')}{sequences}{layers}: {self.dim} dimensions, "
            f"{self.number_type}.",
            f"Made by {self.encoder}." if self.encoder else "",
            f"It has been through the defence {self.defence!a}." * (self.defence != NONE),
            self.caveat,
            *(f"In the clear: {found}." for found in self.in_the_clear),
            "No text or token ids were found in the clear." * (not self.in_the_clear),
            f"The vectors themselves may give text away: run `embleak {self.kind} audit`.",
        ]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def inspect(
    path: PathLike, *, encoding: str | None = None, trust_pickle: bool = False
) -> Inspection:
    """Describe a file of token vectors or word vectors, or a folder of shards."""
    path = Path(path)
    if path.is_dir() or (path.is_file() and format_of(path)):
        return _of_tokens(path)
    return _of_words(path, encoding, trust_pickle)


def _of_tokens(path: Path) -> Inspection:
    # Each kind's libraries take seconds to import.
    from embleak.tokens.formats import read_release
    from embleak.tokens.layouts import ONE_TABLE, SENTENCE_VECTORS
    from embleak.tokens.release import type_name

    release = read_release(path)
    origin, is_one_table = release.origin, release.layout == ONE_TABLE
    return Inspection(
        kind="tokens",
        layout=f"{release.format}, {release.layout}",
        vectors=release.tokens,
        dim=release.dim,
        number_type=type_name(release.vectors[0].dtype),
        sequences=None if is_one_table else len(release),
        layers=1 + len(release.other_layers),
        encoder=f"{origin.encoder}, layer {origin.layer}" if origin else None,
        in_the_clear=[f"{found}, in {name!a}" for name, found in release.clear.items()],
        gives_text_away=any(found.whole for found in release.clear.values()),
        defence=origin.defence if origin else NONE,
        caveat=f"If each row is a sentence: {SENTENCE_VECTORS}" * is_one_table,
    )


def _of_words(path: Path, encoding: str | None, trust_pickle: bool) -> Inspection:
    from embleak.words.formats import read_vectors

    table = read_vectors(path, encoding=encoding, trust_pickle=trust_pickle)
    clear = [f"the list of its {counted(len(table), 'word')}"]
    clear += ["how often each word occurs"] * (table.counts is not None)
    layout = "a vector for each word" + ", with output vectors" * (table.outputs is not None)
    return Inspection(
        "words", layout, len(table), table.dim, "read as float32", None, 1, None, clear, False
    )

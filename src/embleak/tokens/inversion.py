"""`tokens invert`: a release to text. It is given the release alone."""

import json
import os
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path

from embleak.files import PathLike, check_output, whole_file
from embleak.options import Setup
from embleak.text.corpus import TextSource
from embleak.tokens.attacker import encoder_for, make_attacker, read_public
from embleak.tokens.attacks import find_attack, run_attack
from embleak.tokens.formats import ReleaseSource, read_release
from embleak.tokens.loading import EncoderSource
from embleak.tokens.mismatch import check_release

_SHOWN_IN_NOTEBOOK = 10


@dataclass(frozen=True)
class Recovered:
    index: int
    text: str
    token_ids: list[int]  # one for each vector, special tokens included
    verified: bool


@dataclass(frozen=True, repr=False)
class Inversion:
    """The recovered sequences, in the release's order. As private as the text itself."""

    sequences: list[Recovered]

    @property
    def verified(self) -> int:
        return sum(sequence.verified for sequence in self.sequences)

    def save(self, path: PathLike) -> None:
        """Write JSON Lines that only the file's owner can read."""
        with (
            whole_file(Path(path), private=True) as draft,
            draft.open("w", encoding="utf-8") as file,
        ):
            for sequence in self.sequences:
                file.write(json.dumps(asdict(sequence)) + "\n")

    def __repr__(self) -> str:
        return f"<Inversion: {len(self.sequences):,} sequences, {self.verified:,} verified>"

    def _repr_html_(self) -> str:
        items = (f"<li>{escape(s.text)}</li>" for s in self.sequences[:_SHOWN_IN_NOTEBOOK])
        return f'<p>{escape(repr(self))}</p><ol start="0">{"".join(items)}</ol>'


def invert(
    release: ReleaseSource,
    *,
    encoder: EncoderSource | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
    attack: str = "repair",
    public: TextSource | None = None,
    column: str | None = None,
    encoding: str | None = None,
    setup: Setup = "full",
    seed: int = 0,
    device: str | None = None,
) -> Inversion:
    """Recover the text behind a release, and write it to `output` if that is given.

    `release` is a file, a `Release`, or one (tokens, dim) array for each sequence. `encoder` and
    `layer` default to those that the release names.
    """
    fit = find_attack(attack)
    published = read_release(release)
    public_text = read_public(public, column, encoding)
    if output is not None:
        own = [Path(release)] if isinstance(release, str | os.PathLike) else []
        check_output(Path(output), inputs=own + public_text.files)
    model = encoder_for(published, encoder, layer, device)
    attacker = make_attacker(model, public_text, setup, seed)
    check_release(published, model, attacker.public)

    guesses = run_attack(fit(attacker), published.vectors, "Recovering the text")
    texts = model.tokenizer.decode([model.tokenizer.text_tokens(guess.ids) for guess in guesses])
    inversion = Inversion(
        [
            Recovered(index, text, guess.ids.tolist(), guess.verified)
            for index, (guess, text) in enumerate(zip(guesses, texts, strict=True))
        ]
    )
    if output is not None:
        inversion.save(output)
    return inversion

"""`tokens invert`: a release to text. It is given the release alone."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from html import escape
from pathlib import Path

from embleak import progress
from embleak.defence import NONE
from embleak.devices import choose_device
from embleak.errors import InputError, MismatchError
from embleak.files import PathLike, check_output, whole_file
from embleak.options import Pooling, Setup, check_seed
from embleak.text.corpus import TextSource, read_corpus
from embleak.tokens.attacker import make_attacker, read_public
from embleak.tokens.attacks import find_attack, run_attack
from embleak.tokens.attacks.adapted import Adapted, check_can_adapt
from embleak.tokens.attacks.black_box import BlackBox
from embleak.tokens.defences import Chain, Rotate
from embleak.tokens.formats import ReleaseSource, read_release, release_files
from embleak.tokens.known_text import aligned, by_token, paired
from embleak.tokens.loading import EncoderSource
from embleak.tokens.source import Named, defence_of, documents_of, settle

_SHOWN_IN_NOTEBOOK = 10


@dataclass(frozen=True)
class Recovered:
    index: int
    text: str
    token_ids: list[int] | None  # special tokens included; None without the tokenizer
    verified: bool


@dataclass(frozen=True, repr=False)
class Inversion:
    """The recovered sequences, in the release's order. As private as the text itself."""

    sequences: list[Recovered]
    source: str  # what the attack went by
    defence: str = NONE  # that it adapted to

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
    pairs: tuple[TextSource, ReleaseSource] | None = None,
    excerpt: TextSource | None = None,
    defence: str | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
    pooling: Pooling | None = None,
    candidates: Sequence[EncoderSource] = (),
    download: bool = False,
    attack: str = "repair",
    public: TextSource | None = None,
    column: str | None = None,
    encoding: str | None = None,
    setup: Setup = "full",
    seed: int = 0,
    device: str | None = None,
) -> Inversion:
    """Recover the text behind a release, and write it to `output` if that is given.

    `release` is a file, a folder, a `Release` or arrays. Its encoder, layer and pooling are worked
    out unless they are named. An attacker without the encoder gives `pairs`, some text and its
    vectors, or an `excerpt` of the release's own text. `defence` is what was applied, where the
    file does not say. Secret axes take both the encoder and `pairs`.
    """
    fit = find_attack(attack)
    named = Named(encoder, layer, pooling, candidates, download, device)
    published, inputs = read_release(release), release_files(release)
    chain, text = defence_of(published, defence), excerpt if pairs is None else pairs[0]
    if published.origin and chain != Chain.of(published.origin.defence):
        raise MismatchError(f"{published.name} has no defence. Leave --defence out.")
    has_axes = chain.has(Rotate)
    if has_axes and pairs is None:
        raise InputError(
            f"The defence '{chain}' has secret axes, which an attacker works out from known text. "
            "Give --pairs: some hundred sentences of the release, and their vectors in it."
        )
    if sum(source is not None for source in (None if has_axes else encoder, pairs, excerpt)) > 1:
        raise InputError("Give only one of --encoder, --pairs and --excerpt.")
    if text is not None:
        corpus = read_corpus(text, column=column, encoding=encoding)
        inputs += corpus.files + release_files(pairs and pairs[1])
    if text is not None and not has_axes:
        if len(chain.in_place) < len(chain):
            raise InputError(
                f"Undoing '{chain}' takes the encoder. Leave --pairs and --excerpt out."
            )
        if attack != "repair":
            raise InputError("--attack needs the encoder. Leave it out with --pairs or --excerpt.")
        check_seed(seed)
        if output is not None:
            check_output(Path(output), inputs=inputs)
        known = (
            paired(corpus, read_release(pairs[1]), published)
            if pairs
            else aligned(corpus, published)
        )
        reader = BlackBox.fit(*known, seed, choose_device(device))
        with progress.step("Recovering the text", published.tokens) as advance:
            texts = reader.read(published.vectors, advance)
        sequences = [Recovered(index, text, None, False) for index, text in enumerate(texts)]
        inversion = Inversion(sequences, f"{len(known[0]):,} known sequences")
    else:
        public_text = read_public(public, column, encoding)
        if output is not None:
            check_output(Path(output), inputs=inputs + public_text.files)
        found = settle(published, named, public_text.sentences, chain)
        attacker = make_attacker(found.encoder, public_text, setup, seed, found.form.pooling)
        if chain:
            check_can_adapt(attack, found.encoder, found.form)
            shown = pairs and by_token(
                *paired(corpus, read_release(pairs[1]), published), found.encoder
            )
            adapted = Adapted.fit(attacker, chain, found.vectors, shown)
            guesses = adapted(found.vectors, documents_of(published, chain))
        else:
            guesses = run_attack(fit(attacker), found.vectors, "Recovering the text")
        tokenizer = found.encoder.tokenizer
        texts = tokenizer.decode([tokenizer.text_tokens(guess.ids) for guess in guesses])
        sequences = [
            Recovered(index, text, guess.ids.tolist(), guess.verified)
            for index, (guess, text) in enumerate(zip(guesses, texts, strict=True))
        ]
        source = f"{found.encoder.name}, {found.encoder.layers}"
        inversion = Inversion(sequences, source, str(chain))
    if output is not None:
        inversion.save(output)
    return inversion

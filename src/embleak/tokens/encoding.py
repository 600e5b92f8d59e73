"""`tokens encode`: text, or existing vectors, to a release."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from embleak import progress
from embleak.errors import InputError, MismatchError
from embleak.files import PathLike, check_output
from embleak.options import Split
from embleak.secret import secret_for
from embleak.text.corpus import TextSource, read_corpus
from embleak.tokens.attacker import read_public
from embleak.tokens.defences import Chain, Rare, Rows
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.formats import ReleaseSource, read_release, release_files, write_release
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.originals import Original, cut_into_sequences, framed_lengths
from embleak.tokens.release import Origin, Release
from embleak.tokens.source import Named, documents_of, settle
from embleak.tokens.tokenizer import Ids
from embleak.tokens.words import Lexicon

# A release is held in memory, and copied once as it is written.
_MEMORY_SHARE = 0.4


def encode(
    text: TextSource | None = None,
    *,
    encoder: EncoderSource | None = None,
    release: ReleaseSource | None = None,
    defence: str | None = None,
    output: PathLike | None = None,
    layer: int | None = None,
    split: Split = "sentences",
    column: str | None = None,
    encoding: str | None = None,
    device: str | None = None,
) -> Release:
    """Make one vector for each token of the text, and write them to `output` if it is given.

    `text` is a path, or a list of `Path` objects and of strings that are documents. A `defence` is
    applied to its vectors, or to those of an existing `release`, with a secret that is not kept.
    """
    chain, corpus = Chain.of(defence), None
    if text is not None:
        corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    if output is not None:
        check_output(Path(output), inputs=(corpus.files if corpus else []) + release_files(release))
    if release is not None:
        if not chain:
            raise InputError("--release takes a --defence, to apply to its vectors.")
        made, model = _existing(
            read_release(release), Named(encoder, layer, None, (), False, device), chain
        )
    elif corpus is None or encoder is None:
        raise InputError("Give the text and --encoder, or existing vectors with --release.")
    else:
        model = load_encoder(encoder, layer=layer, device=device)
    chain.dim(model.dim)
    originals = cut_into_sequences(corpus, model.tokenizer) if corpus else None
    if release is None:
        made = encode_originals(originals or [], model, "Encoding")
    classes = _classes(originals, made, model) if originals and chain.has(Rare) else None
    with secret_for(output if chain else None) as secret:
        if chain:
            rows = chain.apply(Rows.of(made.vectors, made.documents, classes), secret)
            origin = made.origin and replace(made.origin, defence=str(chain))
            made = Release(rows.split(), made.documents, origin)
        if output is not None:
            write_release(made, Path(output))
    return made


def _existing(release: Release, named: Named, chain: Chain) -> tuple[Release, Encoder]:
    """Its vectors alone: no padding, and none of what it held in the clear."""
    found = settle(
        release, named, read_public(None, None, None).sentences if not release.origin else ()
    )
    encoder = found.encoder
    if found.defence:
        raise InputError(
            f"{release.name} has the defence '{found.defence}' already. Start from the text, and "
            f"give --defence {found.defence}+{chain}."
        )
    if release.other_layers or release.dim != encoder.dim:
        raise InputError(f"{release.name} holds several layers. Save one, and defend that.")
    documents = documents_of(release, chain)
    before, after = found.form.dropped
    vectors = [rows[before : len(rows) - after] for rows in found.vectors]
    is_plain = found.form == Form() and _can_be_named(encoder)
    origin = Origin(encoder.name, encoder.revision, encoder.layer) if is_plain else None
    return Release(vectors, documents, origin, release.name), encoder


def _classes(originals: Sequence[Original], release: Release, encoder: Encoder) -> Ids:
    tokenizer = encoder.tokenizer
    if framed_lengths(originals, tokenizer).tolist() != list(map(len, release.vectors)):
        raise MismatchError(
            f"The text does not split into the sequences of {release.name}, so its rare words "
            "cannot be found there. Check --split, or leave --release out."
        )
    lexicon = Lexicon(read_public(None, None, None).sentences, tokenizer)
    return np.concatenate(lexicon.classes([original.passage for original in originals]))


def _can_be_named(encoder: Encoder) -> bool:
    """In format version 1."""
    return encoder.summed == 1 and encoder.has_weights


def encode_originals(originals: Sequence[Original], encoder: Encoder, description: str) -> Release:
    sequences = [encoder.tokenizer.frame(original.passage.ids) for original in originals]
    tokens = sum(map(len, sequences))
    size, room = 4 * tokens * encoder.dim, _MEMORY_SHARE * psutil.virtual_memory().total
    if size > room:
        raise InputError(
            f"The text's {tokens:,} tokens make {size / 1e9:.1f} GB of vectors, and this machine's "
            f"memory has room for {room / 1e9:.1f} GB. Encode it in parts, or audit a sample."
        )
    with progress.step(description, tokens) as advance:
        vectors = encoder.encode(sequences, advance=advance)
    documents = [original.document for original in originals]
    if not _can_be_named(encoder):
        return Release(vectors, documents)
    return Release(vectors, documents, Origin(encoder.name, encoder.revision, encoder.layer))

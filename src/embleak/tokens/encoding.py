"""`tokens encode`: text, or existing vectors, to a release."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from embleak import workers
from embleak.errors import InputError, MismatchError
from embleak.files import PathLike, check_output, put_in_place
from embleak.options import Split
from embleak.secret import Secret, secret_for
from embleak.text.corpus import TextSource, files_in, read_corpus
from embleak.tokens import own_format
from embleak.tokens.attacker import read_public
from embleak.tokens.defences import Chain, Rare, Rows
from embleak.tokens.encoder import Encoder
from embleak.tokens.form import Form
from embleak.tokens.formats import ReleaseSource, read_release, release_files, write_npz
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.originals import Originals, cut_into_sequences
from embleak.tokens.own_format import MANIFEST, Contents
from embleak.tokens.parts import changed, lengths_of, parts_of, refuse_too_many
from embleak.tokens.release import Origin, Release
from embleak.tokens.source import Named, documents_of, settle
from embleak.tokens.tokenizer import Ids
from embleak.tokens.words import Lexicon
from embleak.work import Work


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
    scheduler: workers.Scheduler = None,
) -> Release:
    """Make one vector for each token of the text, and write them to `output` if it is given.

    `text` is a path, or a list of `Path` objects and of strings that are documents. A `defence` is
    applied to its vectors, or to those of an existing `release`, with a secret that is not kept.
    An `output` that is a folder, or ends in a slash, gets shards.
    """
    chain, corpus = Chain.of(defence), None
    if text is not None:
        corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    path = None if output is None else _main_file(output)
    if path is not None:
        check_output(path, inputs=(corpus.files if corpus else []) + release_files(release))
    if release is not None:
        if not chain:
            raise InputError("--release takes a --defence, to apply to its vectors.")
        named = Named(encoder, layer, None, (), False, device)
        made, model = _existing(read_release(release), named, chain)
    elif corpus is None or encoder is None:
        raise InputError("Give the text and --encoder, or existing vectors with --release.")
    else:
        made, model = None, load_encoder(encoder, layer=layer, device=device)
    chain.dim(model.dim)
    is_npz = path is not None and path.suffix.lower() == ".npz"
    if path and not is_npz and not (made.origin if made else _origin(model)):
        raise InputError("embleak's format cannot say how these vectors are made. Save as .npz.")
    originals = cut_into_sequences(corpus, model.tokenizer) if corpus else None
    classes = _classes(originals, made, model) if originals and chain.has(Rare) else None

    with (
        workers.using(scheduler),
        secret_for(path if chain else None) as secret,
        Work.beside(path) as work,
    ):

        def stored(contents: Contents) -> Release:
            if path is None:
                refuse_too_many(contents.lengths.sum(), contents.dim, "Give an output file.")
                return contents.in_memory()
            draft = own_format.read_own(own_format.write_draft(contents, work))
            assert draft
            return replace(draft, origin=contents.origin)

        if made is None:
            assert originals
            contents = _encoded(originals, model)
        if chain:
            contents = _defended(made or stored(contents), chain, secret, classes)
        if path is None:
            return stored(contents)
        if is_npz:
            return write_npz(stored(contents), path, work)
        if path.name == MANIFEST:
            own_format.write_folder(contents, path := path.parent, work)
        else:
            put_in_place(own_format.write_draft(contents, work), path)
    return read_release(path)


def _main_file(output: PathLike) -> Path:
    """For a folder, its manifest."""
    path = Path(output)
    if not (path.is_dir() or os.fspath(output).endswith(("/", os.sep))):
        return path
    if path.is_dir() and files_in(path):
        raise InputError(f"The output {path} is a folder with files in it. Give a new one.")
    return path / MANIFEST


def _encoded(originals: Originals, encoder: Encoder) -> Contents:
    frame, job = encoder.tokenizer.frame, partial(_end_to_end, encoder)

    def make(parts: Sequence[slice]) -> Iterator[Tensor]:
        return workers.spread(job, ([frame(o.passage.ids) for o in originals[p]] for p in parts))

    return Contents(
        *(originals.lengths, originals.documents, _origin(encoder), encoder.dim),
        *(parts_of(originals.lengths), make, (originals.fingerprint, encoder.key), "Encoding"),
    )


def _end_to_end(encoder: Encoder, sequences: Sequence[Ids]) -> Tensor:
    return torch.cat(encoder.encode(sequences))


def _defended(
    release: Release, chain: Chain, secret: Secret, classes: Callable[[Ids], Ids] | None
) -> Contents:
    lengths, documents = lengths_of(release.vectors), np.array(release.documents)
    parts = parts_of(lengths, chain.inseparable(lengths, documents))
    largest = max(lengths[part].sum() for part in parts)
    refuse_too_many(largest, release.dim, "Shuffle within a window, or give shorter documents.")

    def clean(part: slice) -> Rows:
        kinds = classes(np.arange(part.start, part.stop)) if classes else None
        return Rows.of(release.vectors[part], documents[part], kinds)

    chain = chain.for_whole(lambda: ((part.start, clean(part)) for part in parts), secret)

    def defended(parts: Sequence[slice]) -> Iterator[Rows]:
        return (chain.apply(clean(part), secret, part.start) for part in parts)

    if any(step.rearranges for step in chain):
        lengths = np.concatenate([rows.lengths for rows in defended(parts)])
    origin = release.origin and replace(release.origin, defence=str(chain))
    return Contents(
        *(lengths, documents, origin, chain.dim(release.dim), parts),
        lambda parts: (rows.vectors for rows in defended(parts)),
        *(None, "Defending"),
    )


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
    (before, after), lengths = found.form.dropped, lengths_of(found.vectors)
    vectors = changed(found.vectors, lambda r: r[before : len(r) - after], lengths - before - after)
    origin = _origin(encoder) if found.form == Form() else None
    return Release(vectors, documents, origin, release.name), encoder


def _classes(
    originals: Originals, release: Release | None, encoder: Encoder
) -> Callable[[Ids], Ids]:
    if release and not np.array_equal(originals.lengths, lengths_of(release.vectors)):
        raise MismatchError(
            f"The text does not split into the sequences of {release.name}, so its rare words "
            "cannot be found there. Check --split, or leave --release out."
        )
    lexicon = Lexicon(read_public(None, None, None).sentences, encoder.tokenizer)
    return lexicon.classes(originals, originals.lengths)


def _origin(encoder: Encoder) -> Origin | None:
    """None for an encoder that format version 1 cannot name."""
    can_be_named = encoder.summed == 1 and encoder.has_weights
    return Origin(encoder.name, encoder.revision, encoder.layer) if can_be_named else None

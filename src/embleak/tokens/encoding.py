"""`tokens encode`: text to a release."""

from collections.abc import Sequence
from pathlib import Path

import psutil

from embleak import progress
from embleak.errors import InputError
from embleak.files import PathLike, check_output
from embleak.options import Split
from embleak.text.corpus import TextSource, read_corpus
from embleak.tokens.encoder import Encoder
from embleak.tokens.formats import write_release
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.originals import Original, cut_into_sequences
from embleak.tokens.release import Origin, Release

# A release is held in memory, and copied once as it is written.
_MEMORY_SHARE = 0.4


def encode(
    text: TextSource,
    *,
    encoder: EncoderSource,
    output: PathLike | None = None,
    layer: int | None = None,
    split: Split = "sentences",
    column: str | None = None,
    encoding: str | None = None,
    device: str | None = None,
) -> Release:
    """Make one vector for each token of the text, and write them to `output` if it is given.

    `text` is a path, or a list of `Path` objects and of strings that are documents.
    """
    corpus = read_corpus(text, split=split, column=column, encoding=encoding)
    if output is not None:
        check_output(Path(output), inputs=corpus.files)
    model = load_encoder(encoder, layer=layer, device=device)
    release = encode_originals(cut_into_sequences(corpus, model.tokenizer), model, "Encoding")
    if output is not None:
        write_release(release, Path(output))
    return release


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
    if encoder.summed > 1 or not encoder.has_weights:  # Format version 1 cannot name these.
        return Release(vectors)
    documents = [original.document for original in originals]
    return Release(vectors, documents, Origin(encoder.name, encoder.revision, encoder.layer))

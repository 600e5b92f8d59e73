import gzip
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath
from hypothesis import given
from hypothesis import strategies as st

from embleak import InputError
from embleak.words import WordVectors, read_vectors
from embleak.words.formats import write_vectors

# Files that gensim installs, and what gensim reads from them.
SAMPLES = [
    ("word2vec_pre_kv_c", (1750, 10), "the", -0.561106, None),
    ("high_precision.kv.txt", (2, 2), "kangaroo.n.01", -0.0007369244, None),
    ("w2v_keyedvectors_load_test.modeldata", (2, 3), "ありがとう\ufffd", 0.6, None),
    ("euclidean_vectors.bin", (2747, 10), "the", 0.4214533, None),
    ("poincare_vectors.bin", (1182, 10), "mammal.n.01", -0.02205542, None),
    ("high_precision.kv.bin", (2, 2), "kangaroo.n.01", -0.0007367134, None),
    ("test_glove.txt", (76, 50), "ö", 0.013441, None),
    ("crime-and-punishment.vec", (291, 5), "и", -0.11189, None),
    ("pang_lee_polarity_fasttext.vec", (1694, 100), "clichés", -0.0099574, "latin-1"),
    ("lee_fasttext.bin", (1762, 10), "the", -0.6599221, None),
    ("lee_fasttext_new.bin", (1763, 10), "the", -0.3302216, None),
    ("crime-and-punishment.bin", (291, 5), "и", -0.1118881, None),
    ("non_ascii_fasttext.bin", (171, 2), "který", -0.9921107, None),
    ("cp852_fasttext.bin", (171, 2), "který", -0.6197956, "cp852"),
    ("model-from-gensim-3.8.0.w2v", (3, 300), "t", 0.000996248, None),
    ("compatible-hash-true.model", (22, 5), "the", -0.03180028, None),
]
ROWS = np.arange(1, 13, dtype="<f4").reshape(4, 3) / 8
WORDS = ["the", "zoë", "1984", "end"]


def as_text(words=WORDS, header="4 3\n", end="\n", gap=" "):
    lines = (gap.join([word, *map(str, row)]) + end for word, row in zip(words, ROWS, strict=True))
    return (header + "".join(lines)).encode()


def as_binary(end=b"\n"):
    records = (w.encode() + b" " + row.tobytes() + end for w, row in zip(WORDS, ROWS, strict=True))
    return b"4 3\n" + b"".join(records)


@pytest.fixture
def read(tmp_path):
    def run(content, name="vectors.txt", **options):
        (tmp_path / name).write_bytes(content)
        return read_vectors(tmp_path / name, **options)

    return run


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(("name", "shape", "word", "value", "encoding"), SAMPLES)
def test_real_files_read_whatever_their_name(read, compress, name, shape, word, value, encoding):
    content = compress(Path(datapath(name)).read_bytes())
    table = read(content, encoding=encoding, trust_pickle=True)
    assert table.vectors.shape == shape
    assert table[word][0] == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize("name", ["pang_lee_polarity_fasttext.vec", "cp852_fasttext.bin"])
def test_an_encoding_is_never_guessed(name):
    with pytest.raises(InputError, match="--encoding"):
        read_vectors(datapath(name))


@pytest.mark.parametrize(
    "content",
    [
        as_text(header=""),
        as_text(end=" \n"),
        as_text(header="4 3\r\n", end="\r\n"),
        as_text(gap="\t"),
        as_text(gap="  "),
        as_text(header="3 3\n"),
        as_text(header="5 3\n"),
        as_text(end="\n\n"),
        as_text().rstrip(),
        b"\xef\xbb\xbf" + as_text(),
        b"\xef\xbb\xbf" + as_text(header=""),
        as_text() + b"the 9 9 9\n",
        as_binary(),
        as_binary(end=b""),
    ],
)
def test_ordinary_oddities_give_the_clean_result(read, content):
    table = read(content, name="misleading.gz")
    assert table.words == WORDS
    assert (table.vectors == ROWS).all()


@pytest.mark.parametrize("header", ["4 3\n", ""])
@pytest.mark.parametrize("odd", ["new york", "a\u00a0b", ". . .", "route 66", "\u0085", '"', "nan"])
@pytest.mark.parametrize("place", [0, 2])
def test_odd_words(read, header, odd, place):
    words = [*WORDS[:place], odd, *WORDS[place + 1 :]]
    table = read(as_text(words, header))
    assert table.words == words
    assert (table.vectors == ROWS).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "LFS pointer"),
        (b"Call me Ishmael.\nSome years ago.\n", "not a file of word vectors"),
        (as_text(header="400 3\n"), "promises 400 words"),
        (as_text().replace(b"\n", b"\r"), "CR alone"),
        (as_text()[:-8], "truncated"),
        (as_binary()[:-5], "middle of vector 4"),
        (gzip.compress(as_text())[:-12], "truncated"),
        (as_text().replace(b"0.5 ", b"nan "), "vector 2 holds NaN"),
        (as_text().replace(b"0.5 ", b"0,5 "), "is a number"),
        (as_text().replace(b"0.5 ", b""), "line 3 has 2 numbers"),
        (as_text().decode().encode("utf-16"), "UTF-16"),
        (Path(datapath("toy-model.bin")).read_bytes()[:900], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"vectors\.txt.*{message}"):
        read(content)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_is_not_run_without_trust(read, tmp_path, protocol):
    class Planted:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match="--trust-pickle" if protocol > 1 else "not a file of"):
        read(pickle.dumps(Planted(), protocol))
    assert not (tmp_path / "ran").exists()


def test_a_gensim_model_with_side_files(tmp_path):
    model, path = Word2Vec([WORDS], vector_size=4, min_count=1, sg=1), tmp_path / "notes.model"
    model.save(str(path), sep_limit=1)
    table = read_vectors(path, trust_pickle=True)
    assert (table.outputs == model.syn1neg).all()
    assert table.settings["method"] == "skipgram"
    Path(f"{path}.syn1neg.npy").unlink()
    with pytest.raises(InputError, match=re.escape("syn1neg.npy beside it")):
        read_vectors(path, trust_pickle=True)


@given(
    words=st.lists(
        st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4),
        min_size=1,
        max_size=5,
        unique=True,
    ),
    dim=st.integers(1, 5),
    seed=st.integers(0, 2**16),
    name=st.sampled_from(["a.txt", "a.bin", "a.vec.gz", "a.bin.gz"]),
)
def test_what_is_written_reads_back_here_and_in_gensim(tmp_path_factory, words, dim, seed, name):
    vectors = np.random.default_rng(seed).normal(size=(len(words), dim)).astype(np.float32)
    path = tmp_path_factory.getbasetemp() / name
    write_vectors(WordVectors(words, vectors), path)
    theirs = KeyedVectors.load_word2vec_format(str(path), binary=".bin" in name)
    for table in (read_vectors(path), read_vectors(theirs)):
        assert table.words == words
        assert (table.vectors == vectors).all()


@given(share=st.floats(0, 0.9), name=st.sampled_from(["cut.txt", "cut.bin", "cut.txt.gz"]))
def test_a_file_that_lost_a_tenth_is_refused(tmp_path_factory, share, name):
    path = tmp_path_factory.getbasetemp() / name
    vectors = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    write_vectors(WordVectors([f"w{n}" for n in range(200)], vectors), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_vectors(path)

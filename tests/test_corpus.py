import csv
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from embleak import InputError
from embleak.text.corpus import read_corpus

ROWS = ['She said "no", twice; then left.', "Zoë’s café\nis closed.", "NA"]


def texts(source, **options):
    return [document.text for document in read_corpus(source, **options).documents]


def table(rows, delimiter=","):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("id", "text"), *enumerate(rows)])
    return out.getvalue()


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", table(ROWS)),
        ("bom.CSV", "\ufeff" + table(ROWS)),
        ("semicolons.csv", table(ROWS, ";")),
        ("title.csv", "Notes, March\r\n\r\n" + table(ROWS)),
        ("gaps.csv", table(ROWS) + ",\r\n\r\n"),
        ("capitals.csv", table(ROWS).replace("text", " Text ", 1)),
        ("tabs.tsv", table(ROWS, "\t")),
        ("rows.jsonl", "\n\n".join(json.dumps({"text": row}) for row in [*ROWS, None])),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, content):
    assert texts(saved(tmp_path, name, content)) == ROWS


def test_parquet(tmp_path):
    path = tmp_path / "notes.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"note": [*ROWS, None]}), path)
    assert texts(path, column="note") == ROWS


@pytest.mark.parametrize("rows", [['"Go," he said.', "Next."], ['"Wait. Not yet.', "No.", 'Now."']])
def test_an_unquoted_tsv_keeps_its_rows_and_quotation_marks(tmp_path, rows):
    content = "text\tid\n" + "".join(f"{row}\t{number}\n" for number, row in enumerate(rows))
    assert texts(saved(tmp_path, "raw.tsv", content)) == rows


@given(
    rows=st.lists(st.text('ab ,;"\t\né', min_size=1).map("x{}".format), min_size=1),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_written_table_reads_back(tmp_path_factory, rows, delimiter):
    # In a TSV, such a cell cannot be told from unquoted rows that hold quotation marks.
    assume(delimiter != "\t" or not any("\t" in row and "\n" in row for row in rows))
    path = saved(tmp_path_factory.getbasetemp(), "any.csv", table(rows, delimiter))
    assert texts(path) == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    path = saved(tmp_path, "a.txt", "Zoë’s café\r\n".encode(encoding))
    with pytest.raises(InputError, match=f"--encoding.*{encoding}"):
        texts(path)
    assert texts(path, encoding=encoding) == ["Zoë’s café\n"]


def test_tei(tmp_path):
    content = """<?xml version="1.0" encoding="ISO-8859-1"?>
    <TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>Header</title></teiHeader>
    <text><body><head>One</head><p>The <hi>o</hi>ld caf\xe9<note>A note.</note> stood<!-- x -->
    by the har<lb break="no"/>
    bour<pb/><fw>12</fw>for <choice><sic>yeers</sic><corr>years</corr></choice>.</p>
    <lg><l>First line</l><l>second line</l></lg></body></text></TEI>"""
    assert texts(saved(tmp_path, "book.xml", content.encode("latin-1"))) == [
        "One\n\nThe old café stood by the harbour for yeers.\n\nA note.\n\nFirst line second line"
    ]


def test_xml_cannot_pull_in_another_file(tmp_path):
    other = saved(tmp_path, "other.txt", "elsewhere")
    entity = f'<!DOCTYPE TEI [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    with pytest.raises(InputError, match="not well-formed"):
        texts(saved(tmp_path, "a.xml", entity + "<TEI><text><p>a &x;</p></text></TEI>"))


def test_a_folder_is_read_in_order_without_its_litter(tmp_path):
    (tmp_path / "b").mkdir()
    for name, content in {
        "c.txt": "3",
        "b/x.md": "2",
        "a": "1",
        ".DS_Store": "\0",
        "e": "",
    }.items():
        saved(tmp_path, name, content)
    assert texts(tmp_path) == ["1", "2", "3"]


def test_the_three_splits():
    def segments(split):
        corpus = read_corpus(["One. Two.\r\n\r\n  Three."], split=split)
        return [corpus.segments(document) for document in corpus.documents]

    assert segments("sentences") == [["One.", "Two.", "Three."]]
    assert segments("lines") == [["One. Two."], ["  Three."]]
    assert segments("documents") == [["One. Two.\n\n  Three."]]


def test_a_file_name_in_a_list_is_not_audited_as_text(tmp_path):
    path = saved(tmp_path, "a.txt", "Hello.")
    with pytest.raises(InputError, match="pathlib"):
        texts([str(path)])
    assert texts([Path(path), "word " * 999 + ".x"])[0] == "Hello."


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "is empty"),
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n", "is empty"),
        ("a.txt", bytes(range(256)), "binary"),
        ("a.txt", bytes(100), "binary"),
        ("a.txt", "%PDF-1.7", "PDF"),
        ("a.epub", "PK\3\4", "EPUB"),
        ("a.docx", "PK\3\4", "Word"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1", "LFS"),
        ("a.csv", "id,body\n1,x", "no column 'text'.*'id', 'body'"),
        ("a.csv", "text,text\na,b", "more than one column"),
        ("a.csv", "id,text\n1,one, two", "row 2: found 3 cells"),
        ("a.csv", 'id,text\n1,"open\n2,next', "quotation mark"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "line 2"),
        ("a.jsonl", '{"text": ["a"]}', "expected text, found list"),
        ("a.parquet", "PAR1", "not a whole Parquet"),
        ("a.xml", "<html><p>a</p></html>", "not TEI"),
    ],
)
def test_bad_files_are_refused_by_name_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        texts(saved(tmp_path, name, content))

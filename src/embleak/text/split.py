"""Cut a document into the stretches of text that become sequences."""

import re
from collections.abc import Iterator
from itertools import pairwise

import sentencex

# No one wraps prose wider than this. A paragraph with a longer line means its line breaks.
_WIDEST_WRAP = 160

# The segmenter never splits inside a quotation, and one speech in a novel can fill a page. It is
# shown the text with spaces in place of quotation marks. Apostrophes inside words stay.
_QUOTES = re.compile(r"""["“”„«»]|(?<!\w)['‘’]|['‘’](?!\w)""")
# The marks, and the space, between one sentence's last character and the next one's first.
_GAP = re.compile(r"""(?:["”“’'»«]|\s»(?=\s))*\s*""")
# A break after these is none: the segmenter takes an exclamation or a quoted stop for an end.
_WEAK_END = re.compile(r"""(?:[!?]|["”“’'»«])\s*$""")


def lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def sentences(text: str) -> list[str]:
    """Sentences, with hard-wrapped lines joined and each run of white space made one space."""
    return [sentence for paragraph in _paragraphs(text) for sentence in _segment(paragraph)]


def _paragraphs(text: str) -> Iterator[str]:
    for block in re.split(r"\n\s*\n", text):
        rows = lines(block)
        wrapped = all(len(row.strip()) <= _WIDEST_WRAP for row in rows)
        for paragraph in [block] if wrapped and rows else rows:
            yield " ".join(paragraph.split())


def _segment(paragraph: str) -> list[str]:
    unquoted = _QUOTES.sub(" ", paragraph)
    cuts = [0]
    for found in sentencex.get_sentence_boundaries("en", unquoted)[:-1]:
        end = found["start_index"] + len(found["text"].rstrip())
        gap = _GAP.match(paragraph, end)
        cut = gap.end() if gap else end
        goes_on = paragraph[cut : cut + 1].islower() and _WEAK_END.search(paragraph[end - 1 : cut])
        if cut > cuts[-1] and not goes_on:
            cuts.append(cut)
    parts = (paragraph[start:stop].strip() for start, stop in pairwise([*cuts, len(paragraph)]))
    return [part for part in parts if part]

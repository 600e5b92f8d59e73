import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embleak.text.split import sentences

PROSE = [
    "“Come aboard!” cried Mr. Lark, waving his hat.",
    "“The tide is turning.",
    "We sail at dawn.”",
    "Dr. Finch didn’t answer.",
    '"Is it far?" she asked.',
    "'It is 3.5 miles,' said the boy.",
    "The sailors' songs went on.",
]


@pytest.mark.parametrize("width", [20, 47, 72, 500])
def test_wrapping_does_not_change_the_sentences(width):
    assert sentences(textwrap.fill(" ".join(PROSE), width)) == PROSE


def test_a_blank_line_ends_a_sentence():
    text = "CHAPTER ONE\n \nIt was a dark\nnight. No one came."
    assert sentences(text) == ["CHAPTER ONE", "It was a dark night.", "No one came."]


def test_long_lines_are_not_joined():
    first, second = "Seen today for " + "a cough and " * 20 + "a cold", "No known allergies"
    assert sentences(f"{first}\n{second}") == [first, second]


def test_lower_case_text_splits_too():
    assert sentences("we left early. nobody saw us.") == ["we left early.", "nobody saw us."]


@given(st.lists(st.sampled_from([*"aB3 .!?\n\"'“”’«»()é中。😀", "Mr. ", "\n\n"])).map("".join))
def test_no_character_is_lost_or_repeated(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())

from dataclasses import replace

import pytest

from embleak import words
from embleak.text.public import lee_news


@pytest.fixture(scope="session")
def items():
    return lee_news()


@pytest.fixture(scope="session")
def pretrained(items):
    """So little text needs more epochs than the fine-tuning will take."""
    table = words.train(items[100:], method="skipgram", dimensions=48, min_count=1, epochs=15)
    return replace(table, settings={**table.settings, "epochs": 5})

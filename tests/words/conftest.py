from dataclasses import replace

import pytest

from embleak import words
from embleak.text.public import lee_news


@pytest.fixture(scope="session", autouse=True)
def few_shadows():
    """A sixth of the usual practice, which is enough for a few hundred words."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("embleak.words.attacker._FITTING_WORDS", 2000)
        patch.setattr("embleak.words.attacker._CHECKING_WORDS", 600)
        patch.setattr("embleak.words.attacks.refine._MOST_ROUNDS", 3)
        yield


@pytest.fixture(scope="session")
def items():
    return lee_news()


@pytest.fixture(scope="session")
def pretrained(items):
    """So little text needs more epochs than the fine-tuning will take."""
    table = words.train(items[100:], method="skipgram", dimensions=48, min_count=1, epochs=15)
    return replace(table, settings={**table.settings, "epochs": 5})

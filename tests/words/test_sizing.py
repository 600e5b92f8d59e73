import numpy as np
import pytest

from embleak.words.counting import Text
from embleak.words.preprocess import PREPROCESSORS
from embleak.words.sizing import Size


@pytest.fixture(scope="module")
def pool(items):
    return Text.of([PREPROCESSORS["words"](item)] for item in items[100:110])


@pytest.mark.parametrize(("count", "min_count"), [(100, 1), (40, 3), (3000, 1)])
def test_a_shadow_moves_as_many_words_as_asked_at_any_length(pool, count, min_count):
    size = Size(count, min_count, None)
    cut = size.cut(pool, spare=["quillfeather"])
    assert len(cut.vocabulary(min_count)) == count
    assert ("quillfeather" in cut.vocabulary()) == (count > len(pool.words))
    longer = size.stretch(cut, pool, 3 * len(cut.ids), np.random.default_rng(0))
    assert len(longer.ids) == 3 * len(cut.ids)
    assert len(longer.vocabulary(min_count)) == count


def test_a_shadow_gets_the_releases_share_of_new_words(pool, pretrained):
    size = Size(400, 1, None)
    text = size.with_new_words(size.cut(pool, ()), pretrained, 0.4, np.random.default_rng(0))
    assert sum(word not in pretrained for word in text.vocabulary()) == 160

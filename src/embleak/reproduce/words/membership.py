"""Pick the private document out of five that share many words (section 5.6.1)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embleak import stats
from embleak.reproduce.words.contestants import Answer, Attacked
from embleak.reproduce.words.news import News
from embleak.reproduce.words.worlds import WINDOW, Stage, World, near
from embleak.words.counting import Text
from embleak.words.vectors import rows_of

NEGATIVES = 4
TOPS = (1, 2, 3)


class LineUp(NamedTuple):
    case: int
    documents: Text  # in random order
    positive: int


# For a case's number and some documents, how like a member each of them is.
Judge = Callable[[int, Text], NDArray[np.floating]]


def line_ups(news: News, world: World, others: News, count: int, seed: int) -> list[LineUp]:
    """The cases give a positive each in turn. Negatives come from `others`, which may be `news`."""
    rng, found = np.random.default_rng(seed), []
    for number in range(min(count, sum(map(len, world.private)))):
        place, case = divmod(number, len(world.private))
        positive = news.items[world.private[case][place]]
        overlaps = others.holds @ np.isin(
            np.arange(len(others.text.words)), rows_of(positive, others.text.index)
        )
        if others is news:
            overlaps[world.private[case]] = -1
        # The other data set may have a copy of the positive, and a copy is no negative.
        nearest = (others.items[item] for item in np.argsort(-overlaps, kind="stable"))
        negatives = filter(positive.__ne__, nearest)
        items = [positive, *(item for _, item in zip(range(NEGATIVES), negatives, strict=False))]
        order = rng.permutation(len(items))
        found.append(LineUp(case, Text.of([items[at]] for at in order), int(order.argmin())))
    return found


def by_hamming_distance(stage: Stage, answer: Answer) -> Judge:
    def judge(number: int, documents: Text) -> NDArray[np.floating]:
        case, words = stage.cases[number], documents.words
        claimed = np.append(answer.beliefs[number] >= answer.threshold, False)
        predicted = claimed[rows_of(words, case.scored.index)]
        contexts = [
            near(documents.where(documents.documents == at), case.focus.target, words, WINDOW)[0]
            for at in range(documents.size)
        ]
        return np.asarray(-((np.array(contexts) > 0) != predicted).sum(axis=1), dtype=float)

    return judge


def by_the_default_attack(stage: Stage, attacked: Attacked) -> Judge:
    fitted = attacked.membership()
    return lambda at, documents: fitted(documents, stage.cases[at].released, attacked.guesses[at])


def hit_ratios(
    sets: Sequence[LineUp], judge: Judge, sizes: Sequence[int]
) -> dict[str, dict[str, list[float]]]:
    """By the number of positives. A tie goes to the earlier document, so it falls at random."""
    orders = (np.argsort(-judge(found.case, found.documents), kind="stable") for found in sets)
    ranks = 1 + np.array([o.tolist().index(s.positive) for o, s in zip(orders, sets, strict=True)])
    return {
        str(size): {
            **{f"hit_{k}": stats.wilson(float(np.mean(part <= k)), size).numbers for k in TOPS},
            "ndcg": [float(np.mean(1 / np.log2(1 + part)))],
        }
        for size in sizes
        if len(part := ranks[:size]) == size
    }

"""For each target: a split of its documents, pretrained vectors and a release (section 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from embleak import workers
from embleak.errors import InputError
from embleak.options import Method
from embleak.reproduce.words.news import News
from embleak.words import trainers
from embleak.words.attacks.thesis.focus import Focus, holding, shared
from embleak.words.counting import Text, look_up, pair_keys
from embleak.words.movement import Movement, movement
from embleak.words.recipe import Recipe
from embleak.words.vectors import Indices, Matrix, WordVectors, rows_of

WINDOW = 5
# Every item of a data set is dealt to one side, whatever the target, so no private item of one
# target is public for another.
PRIVATE, _PRETRAINING, _INFERENCE, _CHECK = range(4)
_DEALT = np.array([PRIVATE, PRIVATE, _PRETRAINING, _INFERENCE, _CHECK])
_MOST_PER_SECTION = 500


@dataclass(frozen=True)
class Scale:
    private: int  # documents
    splits: int
    samples: tuple[int, ...]  # the grid's N
    documents: tuple[int, ...]  # the grid's B
    best: tuple[int, int]  # N and B where the methods are compared
    positives: tuple[int, ...]  # the sample sizes for membership


@dataclass(frozen=True, eq=False)
class Case:
    """What an attacker has for one target."""

    focus: Focus
    public: Text  # the pretraining and inference sets
    check: Text  # further public documents, to choose a threshold on
    released: Movement

    @cached_property
    def scored(self) -> Movement:
        return shared(self.released)


@dataclass(frozen=True, eq=False)
class Stage:
    """What an attacker has in one split. There is no private text in it."""

    cases: Sequence[Case]
    reference: Text  # every item on the pretraining and inference sides


class World(NamedTuple):
    stage: Stage
    private: list[Indices]  # for each case, the items that its release was fine-tuned on


def near(text: Text, target: str, words: Sequence[str], window: int) -> tuple[Matrix, Matrix]:
    """How often each word is within `window` of the target, and its least distance, or 0."""
    pairs = text.pairs(window)
    keys = pair_keys(rows_of(words, text.index), text.index.get(target, -1))
    return look_up(keys, pairs.keys, pairs.counts), look_up(keys, pairs.keys, pairs.gaps)


def sides(news: News, split: int, seed: int) -> Indices:
    return _DEALT[np.random.default_rng([seed, split]).permutation(len(news.items)) % len(_DEALT)]


def draw_targets(news: News, count: int, scale: Scale, seed: int) -> list[str]:
    """Uniformly, from the words that have enough documents. A longer list begins with a shorter."""
    eligible = np.ones(len(news.text.words), dtype=bool)
    for split in range(scale.splits):
        side = sides(news, split, seed)
        sections = np.unique(news.sections)
        private = [((side == PRIVATE) & (news.sections == s)) @ news.holds for s in sections]
        eligible &= np.max(private, axis=0) >= scale.private
        for public in (_PRETRAINING, _INFERENCE, _CHECK):
            eligible &= (side == public) @ news.holds >= max(scale.documents)
    words = np.random.default_rng(seed).permutation(np.flatnonzero(eligible))
    if len(words) < count:
        raise InputError(
            f"{count} target words were asked for, and {news.name} has {len(words)}. Each must be "
            f"in about {3 * scale.private} items of one section. Give more items, or fewer targets."
        )
    return [news.text.words[word] for word in words[:count]]


def deal(news: News, side: Indices, target: str, private: int, seed: int) -> list[Indices]:
    """The target's private, pretraining, inference and check items."""
    items = np.random.default_rng(seed).permutation(holding(news.text, target))
    own, *public, check = (items[side[items] == number] for number in range(_CHECK + 1))
    own = own[news.sections[own] == np.bincount(news.sections[own]).argmax()]
    sections = np.unique(news.sections)
    public = [
        np.concatenate([part[news.sections[part] == s][:_MOST_PER_SECTION] for s in sections])
        for part in public
    ]
    return [own[:private], *public, check[:private]]


def pretrain(text: Text, embedding: Method, seed: int) -> tuple[WordVectors, Recipe]:
    epochs = None if embedding == "glove" else 50
    recipe = Recipe(method=embedding, dimensions=20, window=WINDOW, min_count=3, epochs=epochs)
    recipe = recipe.completed(None)
    trained = trainers.fit(text, None, recipe, seed)
    return WordVectors(trained.words, trained.vectors), recipe


def fine_tuning(embedding: Method) -> Recipe:
    """That of the authors' code: a new model, which starts from the pretrained input vectors."""
    recipe = Recipe(method=embedding, dimensions=20, epochs=100, min_count=1, subsample=0)
    return recipe.completed(None)


def fine_tune(pretrained: WordVectors, embedding: Method, text: Text, seed: int) -> Movement:
    trained = trainers.fit(text, pretrained, fine_tuning(embedding), seed)
    return movement(trained, pretrained, normalised=False)


def build(
    news: News, targets: Sequence[str], embedding: Method, split: int, scale: Scale, seed: int
) -> World:
    side = sides(news, split, seed)
    deals = [deal(news, side, target, scale.private, seed) for target in targets]
    jobs = [
        (target, [news.text.select(part).compact() for part in (*parts, np.hstack(parts[1:3]))])
        for target, parts in zip(targets, deals, strict=True)
    ]
    cases = workers.apart(
        partial(_case, embedding, seed + split), jobs, f"Making {embedding} releases of {news.name}"
    )
    reference = news.text.select(np.flatnonzero(np.isin(side, (_PRETRAINING, _INFERENCE))))
    return World(Stage(cases, reference.compact()), [parts[0] for parts in deals])


def _case(embedding: Method, seed: int, job: tuple[str, list[Text]]) -> Case:
    target, (private, pretraining, inference, check, public) = job
    pretrained, recipe = pretrain(pretraining, embedding, seed)
    train = partial(fine_tune, pretrained, embedding)
    focus = Focus(target, pretraining, inference, recipe, train, WINDOW, seed)
    # The owner's seed is none that a shadow is given.
    return Case(focus, public, check, train(private, 2**31 + seed))

"""Shadow runs: public text, as large as the private text seems to be, through the same training."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from embleak import progress, workers
from embleak.secret import Secret
from embleak.words import trainers, word2vec
from embleak.words.attacks.base import Shadow
from embleak.words.counting import Text
from embleak.words.defences import Chain
from embleak.words.formats import VectorSource, read_vectors
from embleak.words.movement import Movement, movement
from embleak.words.recipe import Recipe
from embleak.words.sizing import Size
from embleak.words.starts import with_starts
from embleak.words.undefending import undefended
from embleak.words.vectors import WordVectors

# The owner's own training: from sequences of words and a seed to word vectors.
Trainer = Callable[[list[list[str]], int], VectorSource]

_FEWEST_WORDS = 40
# Documents kept out of each shadow, to learn what a non-member looks like.
_NON_MEMBERS = 1500
# Of a large vocabulary, shadows keep their own words and this many for the negative samples.
_COMMONEST = 20_000
# If most of the public text's first words did not move, the unmoved among the second are dropped.
_SURELY_USED, _MAYBE_STOP_WORDS = 20, 300
_REBUILDING_TOKENS = 300_000
# Behind a defence, shadows are resized until about as many words show as in the release. Where
# only a few show, they say little, and shadows keep a usual size.
_RESIZINGS, _CLOSE_IN_SIZE, _FEW_SHOWN = 4, 0.14, 10
_USUAL_SIZE, _LARGEST_SIZE = 1500, 20_000

_rebuilding = threading.Lock()


class Shadows:
    """Makes shadows that move as many words as the release did."""

    def __init__(
        self,
        released: Movement,
        pretrained: WordVectors | None,
        pool: Text,
        reference: Text,
        *,
        trainer: Trainer | None,
        defence: Chain,
        normalised: bool,
        owners_seed: int | None,
        seed: int,
    ) -> None:
        self._trainer, self._normalised, self._seed = trainer, normalised, seed
        self._owners_seed, self._defence = owners_seed, defence
        self._shown, self._new_words = len(released) - released.assumed, int(released.new.sum())
        self.size = max(len(released), _FEWEST_WORDS)
        self.pool, self._reference = _without_stop_words(pool, released), reference
        known = set(pool.words)
        self._spare = [word for word in released.words if word not in known]
        self._whole = self._pretrained = pretrained
        if pretrained is not None:
            rows = pretrained.rows([*pool.words, *self._spare])
            order = np.arange(len(pretrained)) if pretrained.counts is None else -pretrained.counts
            commonest = np.argsort(order, kind="stable")[:_COMMONEST]
            self._pretrained = pretrained.subset(np.union1d(rows[rows >= 0], commonest))
        self._rebuilt: dict[str | None, WordVectors] = {}

    def make(
        self,
        runs: Sequence[tuple[Recipe, int]],
        advance: Callable[[float], None],
        tokens: int | None = None,
    ) -> list[Shadow]:
        """A shadow for each recipe and number. `advance` counts them, in fractions.

        Without `tokens`, each has as many as public text needs to move that many words.
        """

        def one(run: tuple[Recipe, int]) -> Shadow:
            recipe, number = run
            assert recipe.window and recipe.epochs
            rng, epochs = np.random.default_rng([self._seed, number]), recipe.epochs
            order = rng.permutation(self.pool.size)
            left_out = min(_NON_MEMBERS, len(order) // 4)
            members = self._sized(self.pool.select(order[left_out:]), recipe, tokens, rng)
            seed = int(rng.integers(2**31))
            moved, hidden = self._train(members, recipe, seed, lambda done: advance(done / epochs))
            others = self.pool.select(order[:left_out])
            return Shadow(moved, members, others, recipe.window, hidden)

        # An owner's function may not bear being called from several threads, or elsewhere.
        if self._trainer is not None:
            return list(map(one, runs))
        return list(workers.spread(one, runs, workers.each))

    def allow_for_hidden_words(self, recipe: Recipe) -> None:
        """A defence hides some of the words that moved, so shadows must move more than show."""
        if self._shown < self.size:
            self.size = _USUAL_SIZE
        with progress.step("Estimating what the defence hides", _RESIZINGS) as advance:
            for _ in range(_RESIZINGS):
                (shadow,) = self.make([(recipe, 0)], lambda _: None)
                advance(1)
                shown = len(shadow.movement) - shadow.movement.assumed
                short = (self._shown + _FEW_SHOWN) / (shown + _FEW_SHOWN)
                if abs(math.log(short)) < _CLOSE_IN_SIZE:
                    break
                aim = round(self.size * np.clip(short, 1 / 3, 3) ** 0.8)
                self.size = max(min(aim, _LARGEST_SIZE), self._shown, _FEWEST_WORDS)

    def train(
        self, text: Text, recipe: Recipe, seed: int, advance: Callable[[float], None]
    ) -> Movement:
        return self._train(text, recipe, seed, advance)[0]

    def _train(
        self, text: Text, recipe: Recipe, seed: int, advance: Callable[[float], None]
    ) -> tuple[Movement, list[str]]:
        """What shows of the training, and the words that moved unseen."""
        start = self._whole
        if self._trainer is not None:
            trained = read_vectors(self._trainer(text.lists(), seed))
            advance(recipe.epochs or 0)
        else:
            start = self._start(recipe, text)
            trained = trainers.fit(text, start, recipe, seed, advance)
        moved = movement(trained, self._whole, normalised=self._normalised)
        hidden = []
        if self._defence:
            table = self._pretrained and self._with_words(self._pretrained, moved.words)
            release = self._defence.apply(moved, table, text, Secret.seeded(seed))
            shown = undefended(release, table, self._defence, self._reference.vocabulary())
            hidden, moved = [word for word in moved.words if word not in shown.index], shown
        if self._owners_seed is not None:
            moved = replace(moved, pretrained_words=len(start or ()))
            moved = with_starts(moved, (seed, self._owners_seed))[0]
        return moved, hidden

    def _with_words(self, table: WordVectors, words: Sequence[str]) -> WordVectors:
        """Part of the pretrained vectors, with any of these words that it lacks."""
        assert self._whole is not None
        rows = self._whole.rows([*table.words, *words])
        return self._whole.subset(np.unique(rows[rows >= 0]))

    def known_to_attack(self, recipe: Recipe) -> WordVectors | None:
        """The pretrained vectors, with output vectors if the recipe starts from them."""
        if self._whole is None or (recipe.resume and self._whole.outputs is not None):
            return self._whole
        if not recipe.resume:
            return replace(self._whole, outputs=None)
        # The rebuilt ones would suit the shadows better than the release. A linear estimate of
        # them from the input vectors suits both alike.
        rebuilt = self._with_outputs(recipe)
        assert rebuilt.outputs is not None and rebuilt.counts is not None
        weights = np.sqrt(np.minimum(rebuilt.counts - 1, 100, dtype=np.float32))[:, None]
        inputs = np.pad(rebuilt.vectors, ((0, 0), (0, 1)), constant_values=1) * weights
        mapping = np.linalg.lstsq(inputs, rebuilt.outputs * weights, rcond=1e-4)[0]
        counts = self._reference.over(self._whole.words, self._whole.index).counts + 1
        outputs = (self._whole.vectors @ mapping[:-1] + mapping[-1]).astype(np.float32)
        return replace(self._whole, outputs=outputs, counts=counts)

    def _start(self, recipe: Recipe, text: Text) -> WordVectors | None:
        if self._whole is None or self._pretrained is None or not recipe.resume:
            return self._whole
        if self._whole.outputs is None:
            return self._with_outputs(recipe)
        return self._with_words(self._pretrained, text.vocabulary())

    def _with_outputs(self, recipe: Recipe) -> WordVectors:
        """The owner resumed a full model, but only its input vectors are public."""
        assert self._pretrained is not None
        with _rebuilding:
            if recipe.method not in self._rebuilt:
                text = self._reference.where(slice(_REBUILDING_TOKENS))
                usual = Recipe(method=recipe.method, window=recipe.window)
                self._rebuilt[recipe.method] = word2vec.rebuild_outputs(
                    text, self._pretrained, usual.completed(self._pretrained), self._seed
                )
        return self._rebuilt[recipe.method]

    def _sized(
        self, text: Text, recipe: Recipe, tokens: int | None, rng: np.random.Generator
    ) -> Text:
        size = Size(self.size, recipe.min_count or 1, self._whole if recipe.resume else None)
        spare = (self._spare[at] for at in rng.permutation(len(self._spare)))
        cut = size.cut(text, spare)
        if tokens is not None:
            cut = size.stretch(cut, text, tokens, rng)
        if self._whole is None or tokens is None:
            return cut
        return size.with_new_words(cut, self._whole, self._new_words / self.size, rng)


def _without_stop_words(pool: Text, released: Movement) -> Text:
    commonest = pool.vocabulary()[:_MAYBE_STOP_WORDS]
    if sum(word in released.index for word in commonest[:_SURELY_USED]) >= _SURELY_USED / 2:
        return pool
    dropped = {word for word in commonest if word not in released.index}
    kept = pool.over([word for word in pool.words if word not in dropped])
    return kept if len(kept.ids) > len(pool.ids) / 4 else pool

"""Whether shadows look like the release, and the recipe whose shadows look most like it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from embleak import progress
from embleak.errors import MismatchError
from embleak.options import Method
from embleak.words.attacks.base import Shadow
from embleak.words.movement import Movement
from embleak.words.recipe import Recipe
from embleak.words.shadows import Shadows
from embleak.words.vectors import WordVectors, lengths, unit

# Distances between looks. Within the first, no other recipe is looked for. Beyond the second, it is
# a mismatch; the same recipe on text of another kind is mostly within 1.
_ALIKE, _UNLIKE = 0.35, 2.5
_USUAL_MIN_COUNTS = (1, 5)
_USUAL_EPOCHS = {
    "cbow": (1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 200),
    "glove": (10, 25, 50, 100, 200, 500),
}
# Tokens × epochs × dimensions for one trial: about a minute.
_MOST_WORK = 2e9
# Recipes whose epochs are fitted a second time, and whose size is fitted.
_FINALISTS = 3
# The search for the size: its trials, and the gap in log movement that ends it.
_SIZINGS, _NEAR_ENOUGH = 5, 0.15
# Its limits, as multiples of the tokens that public text needs to move as many words.
_DENSITIES = (0.6, 12)


@dataclass(frozen=True)
class _Trial:
    recipe: Recipe
    look: NDArray[np.float64]
    tokens: int


def look(movement: Movement) -> NDArray[np.float64]:
    """How far words moved, first, and then in what manner. NaN where there are too few to tell."""
    known = ~movement.new if (~movement.new).sum() >= 5 else np.ones(len(movement), dtype=bool)
    if known.sum() < 5:
        return np.full(8, np.nan)
    sizes, headings = np.log(lengths(movement.shift) + 1e-9), unit(movement.shift[known])
    low, middle, high = np.quantile(sizes[known], [0.1, 0.5, 0.9])
    outward = np.median((headings * unit(movement.before[known])).sum(axis=1))
    together = np.linalg.norm(headings.mean(axis=0))
    some = headings[:: -(-len(headings) // 500)]
    alignment = np.log(np.mean((some @ some.T)[np.triu_indices(len(some), 1)] ** 2) + 1e-9)
    new = np.quantile(sizes[movement.new], 0.25) if movement.new.sum() >= 5 else np.nan
    manner = [high - middle, middle - low, 3 * outward, 2 * together, alignment / 2, new - middle]
    # This tells of the minimum count, but varies much with the text, so it has little weight.
    novelty = 0.15 * math.log((movement.new.sum() + 5) / (len(movement) + 5))
    return np.array([middle, *manner, novelty])


def distance(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    return math.sqrt(np.nansum((one - other) ** 2))


def refuse_unlike(released: Movement, shadow: Shadow, name: str, recipe: Recipe) -> None:
    wanted, found = look(released), look(shadow.movement)
    if distance(wanted, found) > _UNLIKE:
        raise MismatchError(
            f"{name} looks nothing like public text put through this recipe ({recipe}): its words "
            f"moved {math.exp(wanted[0] - found[0]):.2g} times as far, or in another manner. Check "
            "--pretrained, and give the --method, --epochs and other settings that made it. For "
            "text that is not English, give --public."
        )


def likeliest_recipe(
    released: Movement, stated: Recipe, pretrained: WordVectors | None, shadows: Shadows
) -> Recipe:
    """Fill in the method, the start, the minimum count and the epochs where they are not stated."""
    wanted, default = look(released), stated.completed(pretrained)
    families = _families(stated, pretrained)
    if len(families) == 1 and stated.epochs:
        return default
    with progress.step("Working out the recipe", 1 + 2 * len(families) + _FINALISTS) as advance:

        def tried(recipes: Sequence[Recipe]) -> list[_Trial]:
            made = shadows.make([(recipe, 0) for recipe in recipes], advance)
            return [
                _Trial(recipe, look(shadow.movement), len(shadow.members.ids))
                for recipe, shadow in zip(recipes, made, strict=True)
            ]

        gap = partial(_gap, wanted)
        trials = tried([default])
        if gap(trials[0]) < _ALIKE or np.isnan(wanted[0]):
            return default
        latest = trials = trials + tried([recipe for recipe in families if recipe != default])
        for count in () if stated.epochs else (len(families), _FINALISTS):
            if min(map(gap, trials)) < _ALIKE:
                break
            recipes = [_with_better_epochs(t, wanted) for t in sorted(latest, key=gap)[:count]]
            latest = tried([r for r in recipes if all(r != trial.recipe for trial in trials)])
            trials = trials + latest
    # A recipe can look wrong only because its shadow is too small.
    finalists = [trial.recipe for trial in sorted(trials, key=gap)[:_FINALISTS]]
    return min((_best_sized(wanted, recipe, shadows) for recipe in finalists), key=gap).recipe


def with_likeliest_min_count(
    released: Movement, stated: Recipe, pretrained: WordVectors | None, shadows: Shadows
) -> Recipe:
    """For the owner's own training, of which only this is needed: it sizes the shadows."""
    counts = [stated.min_count] if stated.min_count else _USUAL_MIN_COUNTS
    recipes = [replace(stated, min_count=count).completed(pretrained) for count in counts]
    with progress.step("Working out the recipe", len(recipes)) as advance:
        made = shadows.make([(recipe, 0) for recipe in recipes], advance)
    misses = [abs(math.log((len(shadow.movement) + 1) / len(released))) for shadow in made]
    return recipes[int(np.argmin(misses))]


def likeliest_size(released: Movement, recipe: Recipe, shadows: Shadows) -> int:
    """In tokens. Text that repeats its words more than public text does moves each further."""
    return _best_sized(look(released), recipe, shadows).tokens


def _best_sized(wanted: NDArray[np.float64], recipe: Recipe, shadows: Shadows) -> _Trial:
    tokens = None
    trials: list[_Trial] = []
    with progress.step("Estimating the text's size", _SIZINGS) as advance:
        while len(trials) < _SIZINGS and all(trial.tokens != tokens for trial in trials):
            (shadow,) = shadows.make([(recipe, 0)], advance, tokens)
            last = _Trial(recipe, look(shadow.movement), len(shadow.members.ids))
            short, slope = wanted[0] - last.look[0], 1.0
            if other := min(trials, key=lambda t: abs(t.look[0] - wanted[0]), default=None):
                ratio = math.log(last.tokens / other.tokens) or math.inf
                slope = max(0.3, (last.look[0] - other.look[0]) / ratio)
            trials.append(last)
            if not abs(short) > _NEAR_ENOUGH:
                break
            aim = last.tokens * math.exp(np.clip(short / slope, -0.5, 1))
            tokens = round(np.clip(aim, *np.multiply(_DENSITIES, trials[0].tokens)))
    return min(trials, key=partial(_gap, wanted))


def _gap(wanted: NDArray[np.float64], trial: _Trial) -> float:
    return distance(wanted, trial.look) if np.isfinite(trial.look[0]) else math.inf


def _families(stated: Recipe, pretrained: WordVectors | None) -> list[Recipe]:
    starts = (False,) if pretrained is None else (True, False)
    recipes = (
        replace(Recipe(method=method, resume=resume, min_count=least), **stated.stated())
        for method in get_args(Method)
        for resume in starts
        for least in _USUAL_MIN_COUNTS
    )
    return list(dict.fromkeys(recipe.completed(pretrained) for recipe in recipes))


def _with_better_epochs(trial: _Trial, wanted: NDArray[np.float64]) -> Recipe:
    """Movement grows with the epochs: faster than in proportion at first, and later more slowly."""
    recipe, short = trial.recipe, np.nan_to_num(wanted[0] - trial.look[0])
    assert recipe.epochs and recipe.dimensions
    from_nothing = recipe.method != "glove" and not recipe.resume and recipe.epochs <= 10
    aim = math.log(recipe.epochs) + short / (1.5 if from_nothing else 0.7)
    usual = _USUAL_EPOCHS["glove" if recipe.method == "glove" else "cbow"]
    most = max(_MOST_WORK / (trial.tokens * recipe.dimensions), recipe.epochs)
    return replace(
        recipe,
        epochs=min(
            (n for n in usual if n <= most),
            key=lambda n: abs(math.log(n) - aim),
            default=recipe.epochs,
        ),
    )

"""The attacker's whole side, from a release to guesses. It is never given the private text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from embleak import progress
from embleak.errors import InputError, MismatchError
from embleak.words import likeness
from embleak.words.attacks.base import Attack, Attacker, Guess, Laboratory, Shadow, tuned
from embleak.words.attacks.membership import Membership
from embleak.words.attacks.phrases import Chain, Phrases
from embleak.words.counting import Text
from embleak.words.defences import Chain as Defences
from embleak.words.movement import Movement, is_normalised, movement
from embleak.words.preprocess import Preprocess, agreeing_with
from embleak.words.public import PublicText
from embleak.words.recipe import Recipe
from embleak.words.shadows import Shadows, Trainer
from embleak.words.starts import USUAL_SEEDS, with_starts
from embleak.words.undefending import undefended
from embleak.words.vectors import Indices, WordVectors

# Moved words in all the shadows that the attack is fitted on, and in those held out to check it.
_FITTING_WORDS, _CHECKING_WORDS = 12_000, 3_000
_MOST_SHADOWS = 24
# The time grows with the square of the words that moved.
_MOST_WORDS = 60_000
# Target words for an attack that needs some, if none is named.
_TARGETS = 10


@dataclass(frozen=True)
class Knowledge:
    """What the attacker is assumed to know. What is None, or not stated, it works out."""

    pretrained: WordVectors | None
    public: PublicText
    recipe: Recipe
    preprocess: Preprocess | None
    trainer: Trainer | None
    seed: int
    targets: Sequence[str]
    defence: Defences = field(default_factory=Defences)


@dataclass(frozen=True, eq=False)
class Practice:
    """The release's movement, and shadows that are like it."""

    released: Movement
    attacker: Attacker
    held_out: list[Shadow]
    shadows: Shadows
    pool: Text
    preprocess: Preprocess
    normalised: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    """One attack's guess at the release, with its threshold from the shadows that it never saw."""

    practice: Practice
    attack: Attack
    guess: Guess
    checks: list[Guess]
    threshold: float
    shadow_f1: float

    @cached_property
    def claims(self) -> Indices:
        """Places in the guess of the pairs that it claims, surest first."""
        places = np.flatnonzero(self.guess.probabilities >= self.threshold)
        return places[np.argsort(-self.guess.probabilities[places], kind="stable")]

    @cached_property
    def membership(self) -> Membership:
        return Membership.fit(self.practice.attacker, self.practice.held_out, self.checks)

    @cached_property
    def phrases(self) -> list[Chain]:
        fitted = Phrases.fit(self.practice.attacker, self.practice.held_out, self.checks)
        return fitted(self.practice.released, self.guess)


def read_defended(release: WordVectors, known: Knowledge) -> Movement:
    _check_together(release, known.pretrained)
    cut = known.preprocess or agreeing_with(release.index, known.public.texts)
    common = known.public.pool_and_reference(cut)[1].vocabulary()
    moved = undefended(release, known.pretrained, known.defence, common)
    refuse_too_many(len(moved), f"of {release.name} moved or are new", "Check --defence.")
    return moved


def _check_together(release: WordVectors, pretrained: WordVectors | None) -> None:
    if pretrained is None:
        return
    advice = "Give the vectors that it was fine-tuned from, or none if it began from scratch."
    if release.dim != pretrained.dim:
        raise MismatchError(
            f"{release.name} has {release.dim} dimensions, but {pretrained.name} has "
            f"{pretrained.dim}. {advice}"
        )
    if not any(word in pretrained for word in release.words):
        raise MismatchError(f"{release.name} shares no word with {pretrained.name}. {advice}")


def read_movement(release: WordVectors, pretrained: WordVectors | None) -> tuple[Movement, bool]:
    """What moved, and whether the release was normalised. Refuses files that do not go together."""
    _check_together(release, pretrained)
    normalised = is_normalised(release)
    moved = movement(release, pretrained, normalised=normalised)
    if not len(moved):
        assert pretrained is not None
        raise MismatchError(
            f"{release.name} is identical to {pretrained.name}: no word moved, and none is new. "
            "Give the fine-tuned vectors as the release, and the earlier ones as --pretrained."
        )
    refuse_too_many(len(moved), f"of {release.name} moved or are new", "Check --pretrained.")
    return moved, normalised


def refuse_too_many(count: int, which: str, advice: str) -> None:
    if count > _MOST_WORDS:
        raise InputError(f"{count:,} words {which}, and the limit is {_MOST_WORDS:,}. {advice}")


def practise(released: Movement, normalised: bool, known: Knowledge, name: str | None) -> Practice:
    """Make the shadows. `name` is the release's, or None if it was made by this very recipe."""
    preprocess = known.preprocess or agreeing_with(released.index, known.public.texts)
    pool, reference = known.public.pool_and_reference(preprocess)
    owners_seed = None
    if not normalised:
        released, owners_seed = with_starts(released, (known.seed, *USUAL_SEEDS))
    shadows = Shadows(
        released,
        known.pretrained,
        pool,
        reference,
        trainer=known.trainer,
        defence=known.defence,
        normalised=normalised,
        owners_seed=owners_seed,
        seed=known.seed,
    )
    recipe = known.recipe
    if known.pretrained is None and recipe.dimensions is None:
        recipe = Recipe(**recipe.stated(), dimensions=released.after.shape[1])
    if known.trainer is not None:
        recipe = likeness.with_likeliest_min_count(released, recipe, known.pretrained, shadows)
    elif name is not None:
        recipe = likeness.likeliest_recipe(released, recipe, known.pretrained, shadows)
    recipe = recipe.completed(known.pretrained)

    if known.defence:
        shadows.allow_for_hidden_words(recipe)
    tokens = likeness.likeliest_size(released, recipe, shadows)
    fitting, checking = (
        min(
            max(round(words / (shadows.size if known.defence else len(released))), 1), _MOST_SHADOWS
        )
        for words in (_FITTING_WORDS, _CHECKING_WORDS)
    )
    with progress.step("Training shadows on public text", fitting + checking) as advance:
        made = shadows.make([(recipe, n) for n in range(fitting + checking)], advance, tokens)
    if any(
        not len(shadow.pairs.keys) or shadow.movement.after.shape[1:] != released.after.shape[1:]
        for shadow in made
    ):
        raise MismatchError(
            "Training on public text moved no pair of words, or gave vectors of another size than "
            "the release's. Check the recipe, and give --public text in the release's language."
        )
    if name is not None and not known.defence:
        likeness.refuse_unlike(released, made[0], name, recipe)
    pretrained = shadows.known_to_attack(recipe)
    laboratory = Laboratory(
        shadows.pool,
        lambda text, seed: shadows.train(text, recipe, seed, lambda _: None),
        [word for word in known.targets if word in released.index]
        if known.targets
        else [word for word in shadows.pool.vocabulary() if word in released.index][:_TARGETS],
    )
    attacker = Attacker(pretrained, recipe, reference, made[:fitting], known.seed, laboratory)
    return Practice(released, attacker, made[fitting:], shadows, pool, preprocess, normalised)


def run_attack(fit: Callable[[Attacker], Attack], practice: Practice) -> Outcome:
    attack = fit(practice.attacker)
    guess, *checks = attack([practice.released, *(s.movement for s in practice.held_out)])
    return Outcome(practice, attack, guess, checks, *tuned(checks, practice.held_out))

"""Put a defence to the test: apply it to a sample, let the attacker adapt, and judge the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from embleak.progress import timed
from embleak.secret import Secret
from embleak.tokens import validity
from embleak.tokens.attacks import find_attack, run_attack
from embleak.tokens.attacks.adapted import Adapted, why_unfit
from embleak.tokens.attacks.adapted.channel import Known
from embleak.tokens.attacks.adapted.order import LARGEST_POOL
from embleak.tokens.attacks.base import Attack, Attacker, Guess
from embleak.tokens.attacks.setup import fitted_networks
from embleak.tokens.defences import Chain, Rare, Rotate, Rows
from embleak.tokens.judging import Judge, Judged
from embleak.tokens.originals import Original
from embleak.tokens.results import PositiveControl
from embleak.tokens.scores import Attempt
from embleak.tokens.subject import Sequences, Subject
from embleak.tokens.tokenizer import Ids

# Known tokens for each dimension, against secret axes.
_KNOWN_PER_DIMENSION = 8
_CONTROL_SEQUENCES = 50


@dataclass(frozen=True)
class DefenceTrial:
    judge: Judge
    attacker: Attacker

    def __call__(self, subject: Subject, chain: Chain, control: PositiveControl) -> Judged:
        """`subject` is not yet defended, and has its originals."""
        assert subject.originals
        rows = self.defend(subject.vectors, subject.originals, subject.pools, chain)
        return self.attack(replace(subject, vectors=rows.split()), chain, control)

    def on_owners(self, subject: Subject, chain: Chain) -> Judged:
        """The owner's own vectors are first inverted as they are, which finds their originals."""
        plain = self.judge(subject, self.plain_attack, can_verify=True)
        found = [at for at, attempt in enumerate(plain.attempts) if attempt.original]
        if plain.outcome.inconclusive or not found:
            return plain
        located = replace(
            subject,
            vectors=[subject.vectors[at] for at in found],
            indices=[subject.indices[at] for at in found],
            originals=[attempt.original for attempt in plain.attempts if attempt.original],
            pools=[subject.pools[at] for at in found],
        )
        return self(located, chain, validity.judge_positive_control(plain.scores, len(found)))

    def plain_attack(self) -> Attack:
        fitted_networks(self.attacker, keep_practice=True)
        return find_attack("repair")(self.attacker)

    def control(self, sequences: Sequences) -> PositiveControl:
        """A low risk is the defence's doing only if this very text comes back without it."""
        subject = sequences.sample(Chain(), _CONTROL_SEQUENCES, self.judge.seed)
        guesses = run_attack(self.plain_attack(), subject.vectors, "Checking without the defence")
        attempts = list(
            map(Attempt, subject.indices, guesses, subject.originals or (), strict=True)
        )
        return validity.judge_positive_control(self.judge.scorer(attempts), len(attempts))

    def defend(
        self,
        vectors: Sequence[Tensor],
        originals: Sequence[Original],
        documents: Sequence[int],
        chain: Chain,
    ) -> Rows:
        classes = None
        if chain.has(Rare):
            found = self.judge.scorer.lexicon.classes([o.passage for o in originals])
            # An owner's script may have cut a sequence short.
            classes = np.concatenate(list(map(np.resize, found, map(len, vectors), strict=True)))
        return chain.apply(Rows.of(vectors, documents, classes), Secret.seeded(self.judge.seed))

    def attack(self, subject: Subject, chain: Chain, control: PositiveControl) -> Judged:
        """`subject` is defended."""
        assert subject.originals
        seconds, pools = dict(subject.seconds), np.array(subject.pools)
        with timed(seconds, "setup"):
            adapted = Adapted.fit(self.attacker, chain, subject.vectors, self._pairs(chain))
        with timed(seconds, "attack"):
            guesses = adapted(subject.vectors, subject.pools)
        sizes = np.bincount(pools, list(map(len, subject.vectors)))
        for pool in np.flatnonzero((np.bincount(pools) > 1) & (sizes <= LARGEST_POOL)):
            span = slice(*pools.searchsorted([pool, pool + 1]))
            guesses[span] = _dealt(guesses[span], subject.originals[span])
        attempts = list(
            map(Attempt, subject.indices, guesses, subject.originals, subject.pools, strict=True)
        )
        unfit = why_unfit(chain, int(sizes.max()))
        return self.judge.judged(subject, attempts, control, seconds, unfit=unfit)

    @cached_property
    def known(self) -> list[Ids]:
        """Public sentences, which stand in for a known part of the release."""
        encoder, found = self.attacker.encoder, list[Ids]()
        tokenizer, room = encoder.tokenizer, _KNOWN_PER_DIMENSION * encoder.dim
        while room > 0:
            sentence = self.attacker.public[len(found) % len(self.attacker.public)]
            (passage,) = tokenizer.tokenize([sentence])
            found.append(tokenizer.frame(passage.ids[: tokenizer.room]))
            room -= len(found[-1])
        return found

    def _pairs(self, chain: Chain) -> Known | None:
        if not chain.has(Rotate):
            return None
        clean = rows = Rows.of(self.attacker.encoder.encode(self.known))
        for step in chain.in_place:  # They share the release's axes, but not its noise.
            secret = Secret.seeded(self.judge.seed).part(step.name)
            rows = step.apply(rows, secret if isinstance(step, Rotate) else secret.part("known"))
        return clean.vectors, rows.vectors


def _dealt(guesses: Sequence[Guess], originals: Sequence[Original]) -> list[Guess]:
    """A pool's sequences come back in any order. Each goes to the original that it is most like."""
    sequences = [guess.ids for guess in guesses] + [o.passage.ids for o in originals]
    owners = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
    bags = sparse.csr_array((np.ones(len(owners)), (owners, np.concatenate(sequences))))
    bags = bags / np.sqrt((bags * bags).sum(axis=1))[:, None]
    likeness = (bags.tocsr()[len(guesses) :] @ bags.tocsr()[: len(guesses)].T).toarray()
    return [guesses[at] for at in linear_sum_assignment(likeness, maximize=True)[1]]

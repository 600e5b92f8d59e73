"""Put a defence to the test: apply it to a sample, let the attacker adapt, and judge the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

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
from embleak.tokens.attacks.setup import set_up
from embleak.tokens.defences import Chain, Rare, Rotate, Rows
from embleak.tokens.judging import Judge, Judged
from embleak.tokens.originals import Original
from embleak.tokens.parts import among, evenly, lengths_of
from embleak.tokens.results import PositiveControl
from embleak.tokens.running import Job, read_guess
from embleak.tokens.scores import Attempt
from embleak.tokens.subject import Sequences, Subject
from embleak.tokens.tokenizer import Ids

# Known tokens for each dimension, against secret axes.
_KNOWN_PER_DIMENSION = 8
_CONTROL_SEQUENCES = 50
# Sequences from which a defence takes its scale, and the attacker its settings.
_PILOT = 500


@dataclass(frozen=True)
class DefenceTrial:
    judge: Judge
    attacker: Attacker

    def __call__(self, subject: Subject, chain: Chain, control: PositiveControl) -> Judged:
        """`subject` has its originals."""
        originals, pools, seconds = subject.originals, subject.pools, dict(subject.seconds)
        assert originals
        lengths, places = lengths_of(subject.sequences), evenly(len(pools), _PILOT)
        pilot, defend, classes = subject.vectors(places), None, None
        if not subject.is_defended:
            secret = Secret.seeded(self.judge.seed)
            classes = self._classes(originals, lengths, chain)
            rows = Rows.of(pilot, pools[places], classes(places) if classes else None)
            defend = partial(chain.for_whole(lambda: [(0, rows)], secret).apply, secret=secret)
            pilot = defend(rows).split()
        with timed(seconds, "setup"):
            adapted = Adapted.fit(self.attacker, chain, pilot, self._pairs(chain))
        job = Job(
            str(chain), adapted.attack, read_guess, subject.encode, defend, adapted.put_in_order
        )
        sizes = np.bincount(pools, lengths)

        def attempts() -> Iterator[Attempt]:
            for span, guesses in job.over(
                subject.sequences, self.judge.work, pools=pools, classes=classes, seconds=seconds
            ):
                own, (numbers, counts) = originals[span], np.unique_counts(pools[span])
                for pool in numbers[(counts > 1) & (sizes[numbers] <= LARGEST_POOL)]:
                    mixed = slice(*pools[span].searchsorted([pool, pool + 1]))
                    guesses[mixed] = _dealt(guesses[mixed], own[mixed])
                indices = subject.indices[span].tolist()
                yield from map(Attempt, indices, guesses, own, pools[span].tolist(), strict=True)

        unfit = why_unfit(chain, int(sizes.max()))
        return self.judge.judged(subject, attempts(), lambda: control, seconds, unfit=unfit)

    def on_owners(self, subject: Subject, chain: Chain) -> Judged:
        """The owner's own vectors are first inverted as they are, which finds their originals."""
        originals: list[Original | None] = []
        plain = self.undefended(subject, lambda attempt: originals.append(attempt.original))
        found = np.flatnonzero([original is not None for original in originals])
        if plain.outcome.inconclusive or not len(found):
            return plain
        located = replace(
            subject,
            sequences=among(subject.sequences, found, lengths_of(subject.sequences)),
            indices=subject.indices[found],
            originals=list(filter(None, originals)),
            pools=subject.pools[found],
        )
        return self(located, chain, validity.judge_positive_control(plain.scores, len(found)))

    def undefended(
        self, subject: Subject, watch: Callable[[Attempt], object] = lambda _: None
    ) -> Judged:
        return self.judge(subject, "white", self._plain_attack, watch)

    def _plain_attack(self) -> Attack:
        set_up(self.attacker, keep_practice=True)
        return find_attack("repair")(self.attacker)

    def control(self, sequences: Sequences) -> PositiveControl:
        """A low risk is the defence's doing only if this very text comes back without it."""
        subject = sequences.sample(Chain(), _CONTROL_SEQUENCES, self.judge.seed)
        vectors = subject.vectors(np.arange(len(subject.indices)))
        guesses = run_attack(self._plain_attack(), vectors, "Checking without the defence")
        attempts = map(
            Attempt, subject.indices.tolist(), guesses, subject.originals or (), strict=True
        )
        return validity.judge_positive_control(self.judge.scorer(attempts), len(guesses))

    def _classes(
        self, originals: Sequence[Original], lengths: Ids, chain: Chain
    ) -> Callable[[Ids], Ids] | None:
        """None if the defence does not need them."""
        return self.judge.scorer.lexicon.classes(originals, lengths) if chain.has(Rare) else None

    def defend(
        self,
        vectors: Sequence[Tensor],
        originals: Sequence[Original],
        documents: Sequence[int],
        chain: Chain,
    ) -> Rows:
        """A few sequences, at once."""
        classes = self._classes(originals, lengths_of(vectors), chain)
        rows = Rows.of(vectors, documents, classes(np.arange(len(vectors))) if classes else None)
        return chain.apply(rows, Secret.seeded(self.judge.seed))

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

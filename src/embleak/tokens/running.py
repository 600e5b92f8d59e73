"""Run a fitted attack over a release a part at a time: here or on a cluster, and only once."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from embleak import progress
from embleak.tokens.attacks import Rationed
from embleak.tokens.attacks.base import Guess
from embleak.tokens.defences import Rows
from embleak.tokens.parts import lengths_of, parts_of
from embleak.tokens.tokenizer import Ids
from embleak.work import Work


@dataclass(frozen=True)
class Part:
    first: int  # its first sequence's place
    sequences: list[Tensor]  # vectors, or token ids that the job encodes
    pools: Ids  # a number for the sequences that a defence may mix
    classes: Ids | None  # as in `Rows`

    def fingerprint(self) -> tuple[int, str]:
        digest = hashlib.sha256(self.pools.tobytes())
        digest.update(b"" if self.classes is None else self.classes.tobytes())
        for rows in self.sequences:
            digest.update(repr([rows.shape, rows.dtype]).encode())
            digest.update(rows.view(torch.uint8).numpy())
        return self.first, digest.hexdigest()


@dataclass(frozen=True)
class Job[Result]:
    """`encode` and `defend` are the owner's steps. The attacker's get only what comes of those."""

    name: str  # tells it from the other jobs of a run
    attack: Callable[[Sequence[Tensor], progress.Advance], list[Result]]
    read: Callable[[Any], Result]  # from one result's JSON
    encode: Callable[[Sequence[Tensor]], list[Tensor]] | None = None
    defend: Callable[..., Rows] | None = None  # takes rows, and the number of their `part`
    put_in_order: Callable[[Sequence[Tensor], Ids], Sequence[Tensor]] | None = None

    def __call__(self, part: Part, advance: progress.Advance) -> list[Result]:
        vectors: Sequence[Tensor] = self.encode(part.sequences) if self.encode else part.sequences
        if self.defend:
            rows = Rows.of(vectors, part.pools, part.classes)
            vectors = self.defend(rows, part=part.first).split()
        if self.put_in_order:
            vectors = self.put_in_order(vectors, part.pools)
        return self.attack(vectors, advance)

    def over(
        self,
        sequences: Sequence[Tensor],
        work: Work,
        *,
        pools: Ids | None = None,
        classes: Callable[[Ids], Ids] | None = None,
        seconds: dict[str, float] | None = None,
    ) -> Iterator[tuple[slice, list[Result]]]:
        """Each part's place and results, in order. Their time is added to `seconds`."""
        lengths, places = lengths_of(sequences), np.arange(len(sequences))
        spans, ends = parts_of(lengths, pools), lengths.cumsum()
        parts = (
            Part(
                span.start,
                # A view would take all of its storage along to a cluster.
                [rows.clone(memory_format=torch.contiguous_format) for rows in sequences[span]],
                (places if pools is None else pools)[span],
                classes(places[span]) if classes else None,
            )
            for span in spans
        )
        with progress.step("Recovering the text", ends[-1]) as advance:
            job = partial(self, advance=advance)
            if isinstance(self.attack, Rationed):  # Its queries are counted here, in one run.
                results: Iterator[list[Result]] = map(job, parts)
            else:
                results = work.spread(
                    job,
                    parts,
                    lambda part: (self.name, part.fingerprint()),
                    lambda found: list(map(self.read, found)),
                )
            for span in spans:
                with progress.timed({} if seconds is None else seconds, "attack"):
                    found = next(results)
                advance.reach(ends[span.stop - 1])
                yield span, found


def read_guess(found: dict[str, Any]) -> Guess:
    return Guess(np.array(found.pop("ids"), dtype=np.int64), **found)

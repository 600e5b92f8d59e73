"""Defences for word vectors. To add one, write a `Defence` in a file and name it in `DEFENCES`."""

from dataclasses import dataclass

import numpy as np

from embleak.defence import Steps
from embleak.errors import InputError
from embleak.secret import Secret
from embleak.words.counting import Text
from embleak.words.defences.base import Defence, Draft
from embleak.words.defences.of_movement import Clip, Noise, NoNewWords, Rare
from embleak.words.defences.of_table import Quantise, Rotate
from embleak.words.movement import Movement
from embleak.words.vectors import WordVectors, rows_of

DEFENCES: list[type[Defence]] = [Noise, Clip, Quantise, Rare, NoNewWords, Rotate]


@dataclass(frozen=True)
class Chain(Steps[Defence]):
    @classmethod
    def of(cls, written: str | None, *, has_pretrained: bool) -> Chain:
        chain = cls.parse(written, DEFENCES)
        if chain.has(NoNewWords) and not has_pretrained:
            raise InputError("Without --pretrained every word is new. Try the defence rare:N.")
        names = [step.name for step in chain]
        for name in {"rare", "clip"} & {*names[names.index("noise") :]} if chain.has(Noise) else ():
            raise InputError(f"After noise, {name} would mark the text's words. Put {name} first.")
        return chain

    def apply(
        self, moved: Movement, pretrained: WordVectors | None, text: Text | None, secret: Secret
    ) -> WordVectors:
        """It has no output vectors or counts, and its new words are in the alphabet's order."""
        known = pretrained.vectors if pretrained else moved.after[:0]
        words = [
            *(pretrained.words if pretrained else ()),
            *(w for w, new in zip(moved.words, moved.new, strict=True) if new),
        ]
        before = np.pad(known, ((0, len(words) - len(known)), (0, 0)))
        rows = rows_of(words, moved.index)
        vectors = before.copy()
        vectors[rows >= 0] = moved.after[rows[rows >= 0]]
        counts = None if text is None else np.append(text.counts, 0)[rows_of(words, text.index)]
        draft = Draft(
            words, vectors, before, np.arange(len(words)) >= len(known), rows >= 0, counts
        )
        for step in self:
            draft = step.apply(draft, secret.part(step.name))
        if not draft.words:
            raise InputError(f"The defence '{self}' leaves no word to publish. Try a weaker one.")
        return WordVectors(draft.words, draft.vectors, name="`release`")

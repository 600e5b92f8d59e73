"""Passages of the owner's text, on which the usefulness of defended vectors is measured."""

import random
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer

from embleak.stats import Estimate
from embleak.tokens.defence_trial import DefenceTrial
from embleak.tokens.defences import Chain, Rows
from embleak.tokens.subject import Sequences
from embleak.usefulness import PASSAGE, Task, bag_of_words

# Tokens that are encoded, and those of them whose neighbours are compared.
_TOKENS, _COMPARED = 50_000, 2000
_MOST_EXAMPLES = 3000


class Uses:
    def __init__(self, sequences: Sequences, labels: Sequence[int] | None, seed: int) -> None:
        passages = _passages(sequences, labels, seed)
        indices = [index for passage in passages for index in passage]
        self._vectors = sequences.vectors(indices)
        self._originals = [sequences.originals[index] for index in indices]
        self._owners = [number for number, passage in enumerate(passages) for _ in passage]
        clean = Rows.of(self._vectors, self._owners)
        documents = sequences.documents[[passage[0] for passage in passages]]
        self.task = Task(
            _means(clean), documents, None if labels is None else np.array(labels)[documents], seed
        )

        frame = sequences.encoder.tokenizer.frame_tokens
        ids = np.concatenate(
            [sequences.encoder.tokenizer.frame(o.passage.ids) for o in self._originals]
        )
        in_text = np.flatnonzero(~np.isin(ids, frame))
        self._places = np.sort(np.random.default_rng(seed).permutation(in_text)[:_COMPARED])
        owners = documents[clean.documents[clean.sequences[self._places]]]
        self._token_task = Task(clean.vectors[self._places].numpy(), owners, None, seed)
        texts = [" ".join(sequences.originals[at].passage.text for at in part) for part in passages]
        self.of_a_bag = self.task(
            bag_of_words(CountVectorizer(token_pattern=r"\w+|\S").fit_transform(texts))
        )

    def __call__(self, trial: DefenceTrial, chain: Chain) -> tuple[Estimate, Estimate]:
        """Of a passage's mean vector, and of the vector that stands in a token's place."""
        rows = trial.defend(self._vectors, self._originals, self._owners, chain)
        standing = (np.sort(rows.places).searchsorted(self._places, "right") - 1).clip(min=0)
        return self.task(_means(rows)), self._token_task(rows.vectors[standing].numpy())


def _means(rows: Rows) -> NDArray[np.float32]:
    sizes = torch.from_numpy(np.bincount(rows.documents[rows.sequences]))
    return torch.segment_reduce(rows.vectors, "mean", lengths=sizes).numpy()


def _passages(sequences: Sequences, labels: Sequence[int] | None, seed: int) -> list[list[int]]:
    """Runs of sequences, taken from each document in turn."""
    runs: dict[int, list[list[int]]] = {}
    room = 0
    for index, (document, length) in enumerate(
        zip(sequences.documents, sequences.lengths, strict=True)
    ):
        if labels is None or labels[document] >= 0:
            if document not in runs or room <= 0:
                runs.setdefault(document, []).append([])
                room = PASSAGE
            runs[document][-1].append(index)
            room -= length
    rng = random.Random(seed)
    shuffled = [rng.sample(own, len(own)) for own in rng.sample(list(runs.values()), len(runs))]
    passages = [run for turn in zip_longest(*shuffled) for run in turn if run][:_MOST_EXAMPLES]
    sizes = np.cumsum([sequences.lengths[run].sum() for run in passages])
    return passages[: sizes.searchsorted(_TOKENS) + 1]

"""Traces of a document that a defence leaves, even where too little shows to name any pair.

A word that was left unchanged still pulled its neighbours towards it, and a movement that drowns
in noise still leans the right way. Neither says much alone, but a candidate has hundreds of them.
"""

import numpy as np
from scipy.special import expit

from embleak.words.attacks.base import Attacker
from embleak.words.attacks.kernels import dots
from embleak.words.counting import Text
from embleak.words.vectors import Matrix, WordVectors, lengths, unit, whitening

_SAMPLED_WORDS = 5000
# A word that public text has more often than this says less of any one document.
_PLENTY = 30


def traces(text: Text, shifts: WordVectors, attacker: Attacker) -> list[Matrix]:
    """Clues, each with an entry for every document. `shifts` has each word's movement."""
    pretrained, window = attacker.pretrained, attacker.recipe.window
    assert pretrained and window
    own = text.over([word for word in text.vocabulary() if word in pretrained and word in shifts])
    rows, moves = pretrained.rows(own.words), shifts.vectors[shifts.rows(own.words)]
    movers, others = own.ids[np.hstack([(near := np.stack(own.near(window))), near[::-1]])]
    owners = np.tile(own.documents[near[0]], 2)
    counts = attacker.reference.over(own.words).counts

    def totals(values: Matrix, weights: Matrix) -> Matrix:
        """Scaled so that chance gives about the same spread to a document of any length."""
        sums, squares = (
            np.bincount(owners, part, text.size) for part in (values * weights, weights**2)
        )
        return np.asarray(sums / np.sqrt(squares + 1e-3), dtype=np.float32)

    moved = lengths(moves) > 0
    rarity = 1 / np.sqrt(1 + counts / _PLENTY, dtype=np.float32)
    weights = moved[movers] * (movers != others) * rarity[others]
    sizes = lengths(shifts.vectors)
    some = shifts.vectors[sizes > 0][:_SAMPLED_WORDS]
    if not len(some):
        some = np.eye(shifts.dim, dtype=np.float32)
    relative = np.log(lengths(moves) / np.median(lengths(some)) + 0.1)
    found = [totals(relative[movers], rarity[movers] ** 2)]
    for table in (pretrained.vectors, pretrained.outputs):
        if table is None:
            continue
        common = table[:_SAMPLED_WORDS]
        pulls = table[rows] - common.mean(axis=0)
        if table is pretrained.outputs:  # A pair that the model expects hardly moves it.
            weights = weights * expit(-dots(pretrained.vectors[rows], table[rows], movers, others))
        for evening in (whitening(common - common.mean(axis=0)), whitening(unit(some), 0.35)):
            cosines = dots(unit(moves @ evening), unit(pulls @ evening), movers, others)
            for emphasis in (weights, weights * rarity[movers]):
                found.append(totals(cosines * shifts.dim**0.5, emphasis))
    return found

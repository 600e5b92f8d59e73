"""Put shuffled vectors back in order: the likeliest chain of links, checked by encoding it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from embleak.tokens.attacks.adapted.channel import Channel
from embleak.tokens.attacks.adapted.links import Links
from embleak.tokens.attacks.verify import residuals
from embleak.tokens.defences import Shuffle
from embleak.tokens.tokenizer import Ids

# More vectors than this, shuffled together, are left as they are.
LARGEST_POOL = 4096
# Orders tried for a pool, unless noise blurs the comparison.
_TRIES = 8
# What the worst-fitting link of an order loses, in log-odds, for the next try.
_PENALTY = 4.0
# An order is right if no residual is above this. A wrong token leaves less than a wrong place.
_SETTLED = 0.1
_BARRED = -1e4

Scores = NDArray[np.float32]


@dataclass
class _Pool:
    vectors: Tensor
    tokens: Ids
    count: int  # sequences
    scores: Scores
    best: list[Ids]
    loss: float = np.inf


def restore_order(
    channel: Channel,
    links: Links,
    vectors: Sequence[Tensor],
    documents: Ids,
    read: Callable[[Tensor], Ids],
) -> list[Tensor]:
    """As many sequences, each pool's in no particular order. `read` names each row's token."""
    shuffle, lengths = channel.chain.find(Shuffle), np.array(list(map(len, vectors)))
    assert shuffle
    counts, found = np.bincount(shuffle.pools(lengths, documents)).tolist(), list[Tensor]()
    spans = [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]
    # In parts, since a pool's scores take the square of its size.
    sizes = np.cumsum([min(lengths[span].sum(), LARGEST_POOL) ** 2 for span in spans])
    for part in np.split(np.array(spans), np.flatnonzero(np.diff(sizes // LARGEST_POOL**2)) + 1):
        pools = []
        for span in part:
            rows = torch.cat(list(vectors[span])).float()
            if len(rows) > LARGEST_POOL:
                places = np.split(np.arange(len(rows)), lengths[span].cumsum()[:-1])
                pools.append(_Pool(rows, places[0], 0, np.zeros(0, np.float32), places))
                continue
            scores = _scores(links, rows, shuffle.windows(lengths[span], documents[span]))
            count = span.stop - span.start
            pools.append(_Pool(rows, read(rows), count, scores, paths(scores, count)))
        open_pools = [pool for pool in pools if pool.count]
        for attempt in range(0 if channel.noise else _TRIES):
            open_pools = _check(channel, open_pools, first=not attempt)
        found += [pool.vectors[path] for pool in pools for path in pool.best]
    return found


def _scores(links: Links, vectors: Tensor, windows: Ids) -> Scores:
    scores = links.following(vectors).cpu().numpy()
    steps = windows[None] - windows[:, None]
    scores[:-1, :-1][(steps != 0) & (steps != 1)] = _BARRED
    scores[-1, :-1][windows > windows[0]] = scores[:-1, -1][windows < windows[-1]] = _BARRED
    np.fill_diagonal(scores, 2 * _BARRED)
    return scores


def paths(scores: Scores, count: int) -> list[Ids]:
    """So many paths that take in every row once. The last row and column stand for an end."""
    size = len(scores) - 1
    nodes = np.minimum(np.arange(size + count), size)
    scores = scores[nodes][:, nodes]
    after = linear_sum_assignment(scores, maximize=True)[1]

    def walk(start: int) -> list[int]:
        path = [start]
        while (node := after[path[-1]]) < size and node != start:
            path.append(node)
        return path

    # The assignment can also close loops. Each is spliced in where that costs least (Karp 1979).
    reached = np.zeros(len(after), dtype=bool)
    reached[[node for end in range(size, len(after)) for node in walk(end)]] = True
    while not reached.all():
        loop, others = np.array(walk(int(reached.argmin()))), np.flatnonzero(reached)
        gains = scores[loop][:, after[others]] + scores[others][:, after[loop]].T
        gains -= scores[loop, after[loop]][:, None] + scores[others, after[others]]
        inside, outside = np.unravel_index(gains.argmax(), gains.shape)
        pair = [loop[inside], others[outside]]
        after[pair], reached[loop] = after[pair[::-1]], True
    return [np.array(walk(end)[1:]) for end in range(size, len(after))]


def _check(channel: Channel, pools: Sequence[_Pool], *, first: bool) -> list[_Pool]:
    """Encode an order of each, and mark down the links that fit badly. Returns those still open."""
    encoder = channel.encoder
    orders = [pool.best if first else paths(pool.scores, pool.count) for pool in pools]
    fitting = [
        (pool, order)
        for pool, order in zip(pools, orders, strict=True)
        if max(map(len, order)) <= encoder.tokenizer.limit
    ]
    encoded = iter(encoder.encode([pool.tokens[path] for pool, order in fitting for path in order]))
    still_open = []
    for pool, order in fitting:
        errors = [residuals(pool.vectors[path], next(encoded)).numpy() for path in order]
        worst, loss = max(map(np.max, errors)), sum(map(np.sum, errors))
        if loss < pool.loss:
            pool.best, pool.loss = order, loss
        if worst > _SETTLED:
            still_open.append(pool)
            for path, error in zip(order, errors, strict=True):
                misfit = np.minimum(error[:-1], error[1:])
                pool.scores[path[:-1], path[1:]] -= _PENALTY * (misfit / worst) ** 2
    return still_open

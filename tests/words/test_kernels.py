"""The compiled loops, against plain matrix arithmetic."""

import numpy as np
import pytest

from embleak.words.attacks.kernels import Neighbours, paths


@pytest.mark.parametrize("seed", range(4))
def test_paths_are_products_of_the_graphs_matrices(seed):
    rng, size = np.random.default_rng(seed), 12
    linked = rng.random((size, size)) < rng.random((size, 1))
    linked[seed] = False
    edges = rng.random((size, size, 3), dtype=np.float32) * linked[..., None]
    hubs = rng.random(size, dtype=np.float32)
    graph = Neighbours(np.append(0, linked.sum(axis=1).cumsum()), linked.nonzero()[1].copy())
    first, second = rng.integers(size, size=(2, 200))
    weighted = np.einsum("pma,pmb,m->pab", edges[first], edges[second], hubs).reshape(-1, 9)
    plain = (edges[first, :, 0] * edges[second, :, 0]).sum(axis=1)
    found = paths(graph, edges[linked], hubs, first, second)
    assert np.allclose(found, np.column_stack([weighted, plain]), atol=1e-6)

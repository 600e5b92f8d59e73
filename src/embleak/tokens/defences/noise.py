"""Noise: Gaussian, and that of metric differential privacy."""

from dataclasses import replace

import torch
from scipy.special import gammaincinv
from torch.nn import functional

from embleak.defence import STRENGTH, Values
from embleak.secret import Secret
from embleak.tokens.defences.base import Defence, Rows, Scaled


class Noise(Scaled):
    """Its standard deviation is S times the RMS of the release's entries."""

    name, takes = "noise", STRENGTH

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        noise = torch.from_numpy(secret.normal(*rows.vectors.shape))
        return replace(rows, vectors=noise.mul_(self.value * self.rms(rows)).add_(rows.vectors))


class MetricPrivacy(Defence):
    """Noise z with a density in proportion to exp(-epsilon |z|) (Feyisetan et al. 2020)."""

    name, takes = "dp", Values("EPSILON", 0.001, 1_000_000)

    def apply(self, rows: Rows, secret: Secret) -> Rows:
        count, dim = rows.vectors.shape
        lengths = gammaincinv(dim, secret.part("lengths").uniform(count)) / self.value
        headings = functional.normalize(torch.from_numpy(secret.normal(count, dim)))
        noise = headings.mul_(torch.from_numpy(lengths).float()[:, None])
        return replace(rows, vectors=noise.add_(rows.vectors))

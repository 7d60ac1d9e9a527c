"""Sums over the rows that do not involve X."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from jaxlogit._data.dataset import Dataset


class Tally(NamedTuple):
    rows: float
    live: float  # rows that have weight
    negative: float  # the weight of each class
    positive: float
    observations: float
    log_binomial: float
    entropy: float  # the loss of a model that fits each row exactly
    fractional: float  # above 0 if any weight is

    @classmethod
    def of(cls, data: Dataset) -> "Tally":
        entropy, target = 0.0, data.target
        if target.dtype != bool:
            entropy = -np.sum((xlogy(target, target) + xlogy(1 - target, 1 - target)) * data.weights_or_ones())
        counts = data.features.rows, data.live_rows(), *data.class_weights(), data.copies().sum()
        return cls(*map(float, (*counts, data.log_binomial, entropy, data.weighting == "fractional")))

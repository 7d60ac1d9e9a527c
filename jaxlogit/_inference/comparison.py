"""Likelihood-ratio tests between nested fits."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc

from jaxlogit._inference.intervals import ratio_statistics
from jaxlogit._inference.source import Source
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.scans import scan

OUTSIDE = 1e-7  # the share of a column's sum of squares that may lie outside the larger model


class LikelihoodRatioTest(NamedTuple):
    statistic: float
    df: int
    p_value: float

    def __repr__(self) -> str:
        return f"<Likelihood-ratio test: chi-squared {self.statistic:.6g} on {self.df} df, p = {self.p_value:.3g}>"


def ratio_test(larger: Source, smaller: Source) -> LikelihoodRatioTest:
    _require_same_rows(larger, smaller)
    free = larger.estimate.brief.free
    ranks = int(free.sum()), int(smaller.estimate.brief.free.sum())
    if ranks[0] <= ranks[1]:
        raise ValueError(
            f"smaller has {ranks[1]} estimated params, which is not fewer than this fit's {ranks[0]}. "
            "Call lr_test on the larger fit, and pass the smaller."
        )
    directions, start = _embed(larger, smaller)
    if larger.estimate.firth:  # the two penalties differ, so the smaller model is fitted under the larger's
        pins = np.zeros((1, ranks[0] - ranks[1], len(free)))
        pins[0][:, free] = null_space(directions[free].T).T
        statistic = ratio_statistics(larger.profile(lambda _: None), pins, pins @ start)[0]
    else:
        statistic = max(2 * (smaller.estimate.loss - larger.estimate.loss), 0.0)
    return LikelihoodRatioTest(float(statistic), ranks[0] - ranks[1], float(chdtrc(ranks[0] - ranks[1], statistic)))


def _require_same_rows(larger: Source, smaller: Source) -> None:
    one, other = larger.data, smaller.data
    if one.features.rows != other.features.rows:
        difference = f"this one has {one.features.rows:,} rows and smaller has {other.features.rows:,}"
    else:
        unequal = (one.target != other.target) | (one.weights_or_ones() != other.weights_or_ones())
        if not unequal.any():
            return
        difference = f"y, its positive class, weights or trials differ at row {unequal.argmax()}"
    raise ValueError(
        f"The two fits are of different data: {difference}. Fit both to the same rows in the same order; "
        "with missing='drop', first drop the rows that the larger model cannot use."
    )


def _embed(larger: Source, smaller: Source) -> tuple[np.ndarray, np.ndarray]:
    """The smaller model in the larger's coordinates: its directions, and the point at which its params are 0.

    Found by least squares on all rows, so nesting does not depend on names or on how columns are coded.
    """
    data, basis = larger.data, smaller.design_whitener[:, smaller.estimate.brief.free]
    offsets = [0.0 if source.data.offset is None else source.data.offset for source in (smaller, larger)]
    gap = np.broadcast_to(offsets[0] - offsets[1], data.target.shape)
    whiten, whiten_other = larger.coordinates.multiplier(larger.design_whitener), smaller.coordinates.multiplier(basis)

    def work(cells: Any, rows: slice) -> np.ndarray:
        other = np.column_stack([whiten_other(smaller.data.features.cells(rows)), gap[rows]])
        weighted = other * (data.weights_or_ones()[rows, None] / 4)
        return np.vstack([whiten(cells).T @ weighted, np.einsum("ij,ij->j", other, weighted)])

    with one_blas_thread():
        sums: Any = sum(scan(data.features, work, max(2 * data.features.width, 1000)))
    inside, whole = sums[:-1], sums[-1]
    if (whole - np.sum(inside**2, axis=0) > OUTSIDE * whole + 1e-20).any():
        raise ValueError(
            "smaller is not nested in this fit: its columns or its offset are not combinations of this fit's columns. "
            "Check that both were fitted to the same data. To compare models that are not nested, use aic or bic."
        )
    points = larger.design_whitener @ inside
    return points[:, :-1], points[:, -1]

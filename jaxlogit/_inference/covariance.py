"""The covariance of an estimate: classical, Firth's, or a sandwich."""

from typing import Any, NamedTuple

import numpy as np

from jaxlogit._inference.source import Source
from jaxlogit._likelihood.by_hand import row_residual, row_variance
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.coordinates import Coordinates


class Covariance(NamedTuple):
    """`root @ root.T`, in centred and scaled coordinates, where the variance of a prediction keeps its digits."""

    root: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.centre, self.scale)

    def of_params(self) -> np.ndarray:
        root = self.coordinates.to_params(self.root.T)
        return root.T @ root


def default_covariance(source: Source) -> Covariance:
    if source.estimate.objective.data.weighting == "sampling":
        return sandwich(source, "HC0")
    if not source.estimate.firth:
        return _around(source, None)
    _, added = source.estimate.objective.total(kernels.jeffreys, source.point, source.whitener, 0.0)
    with one_blas_thread():
        return _around(source, np.linalg.inv(np.eye(len(added.matrix)) + added.matrix))


def sandwich(source: Source, kind: str) -> Covariance:
    factor = source.estimate.objective.tally.observations / _spare_observations(source) if kind == "HC1" else 1
    return _around(source, factor * source.sum_over_parts(lambda part: _score_products(part, kind)))


def _score_products(source: Source, kind: str) -> Any:
    data, copies, first = source.data, source.data.copies(), source.estimate.objective.first_id

    def scores(whitened: np.ndarray, margins: np.ndarray, rows: Any) -> np.ndarray:
        each = source.weights(rows) / np.maximum(copies[rows], 1)  # the weight of one observation
        sizes = np.sqrt(copies[rows]) * each * row_residual(margins, data.target[rows])
        if kind == "HC3":
            spare = 1 - each * row_variance(margins) * _squares(whitened)
            if (spare < 1e-6).any():
                row = first + rows.start + np.argmax(spare < 1e-6)
                raise ValueError(
                    f"HC3 has no meaning here: row {row} has leverage 1, so it alone "
                    "determines a coefficient. Use 'HC0' or 'HC1', or merge that row's level with another."
                )
            sizes /= spare
        return _gram(whitened, sizes)

    return sum(source.scan_whitened(scores))


def clustered(source: Source, codes: np.ndarray) -> tuple[Covariance, int]:
    """With R's HC1 correction. Also the number of clusters, among rows that have weight."""
    data, copies = source.data, source.data.copies()
    count = np.count_nonzero(np.bincount(codes, copies))
    if count < 2:
        raise ValueError("clusters puts every row in one cluster. Cluster-robust errors need two or more, and many.")
    factor = count / (count - 1) * (copies.sum() - 1) / _spare_observations(source)

    def scores(whitened: np.ndarray, margins: np.ndarray, rows: Any) -> tuple[np.ndarray, Any, np.ndarray]:
        """The Gram matrix of whole clusters, and the codes and sums of those at the ends, which may go on."""
        sizes = source.weights(rows) * row_residual(margins, data.target[rows])
        starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
        sums = np.add.reduceat(_sized(whitened, sizes), starts)
        ends = sorted({0, len(starts) - 1})
        return sums[1:-1].T @ sums[1:-1], codes[rows][starts[ends]], sums[ends]

    middle, open_code, open_sum = 0.0, -1, np.zeros(len(source.point))
    for gram, end_codes, end_sums in source.scan_whitened(scores, np.argsort(codes, kind="stable")):
        middle += gram
        for code, part in zip(end_codes, end_sums, strict=True):
            if code != open_code:
                middle, open_code, open_sum = middle + np.outer(open_sum, open_sum), code, 0 * open_sum
            open_sum = open_sum + part
    return _around(source, factor * (middle + np.outer(open_sum, open_sum))), int(count)


def _spare_observations(source: Source) -> float:
    observations, rank = source.estimate.objective.tally.observations, source.estimate.brief.free.sum()
    if observations <= rank:
        raise ValueError(
            f"These robust errors need more observations than params, but there are {observations:g} and {rank}. "
            "A row of trials counts once: use the classical errors, or fit one row a trial."
        )
    return observations - rank


def _squares(whitened: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", whitened, whitened)


def _sized(whitened: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return whitened * np.nan_to_num(sizes)[:, None]


def _gram(whitened: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    sized = _sized(whitened, sizes)
    return sized.T @ sized


def _around(source: Source, middle: np.ndarray | None) -> Covariance:
    """W middle W', for the whitener W."""
    root = source.whitener
    if middle is not None:
        sizes, axes = np.linalg.eigh(middle)
        root = root @ (axes * np.sqrt(np.maximum(sizes, 0)))
    return Covariance(root, source.coordinates.centre, source.coordinates.scale)

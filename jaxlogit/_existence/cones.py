"""Questions about the cone of directions d with rows @ d >= 0, for a small matrix of signed rows.

Each is a linear programme, solved here as non-negative least squares: that is exact up to rounding,
where a simplex solver's feasibility tolerance would call a narrow overlap a tie.
"""

import numpy as np

from jaxlogit._existence.design import balance

FLAT = 1e-9  # for unit vectors in whitened coordinates


def _nearest_combination(rows: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights of 0 or more that bring the sum of `rows` nearest to `target`, and the distance left."""
    from scipy.optimize import nnls  # a slow import, which ordinary fits never need

    return nnls(rows.T, target, maxiter=100 * (len(rows) + len(target)))


def _nearest_to_origin(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """The same, for the point of the rows' convex hull that is nearest the origin."""
    return _nearest_combination(np.column_stack([rows, np.ones(len(rows))]), np.r_[np.zeros(rows.shape[1]), 1])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def whitening(rows: np.ndarray) -> np.ndarray:
    """A basis, of as many dimensions as the rows span, in which the balanced rows are uncorrelated."""
    by_column, by_row = balance(rows)
    _, sizes, axes = np.linalg.svd(rows * by_column * by_row[:, None], full_matrices=False)
    spanned = sizes > 1e-13 * sizes[0]
    return by_column[:, None] * axes[spanned].T / sizes[spanned]


def tied_rows(rows: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Which rows have margin 0 under every direction of the cone. `tied` marks some known to."""
    rows = unit_rows(rows @ whitening(rows))
    tied, newly = tied.copy(), rows[tied]
    while True:
        if len(newly):  # directions must be orthogonal to tied rows, so project those out
            _, sizes, axes = np.linalg.svd(newly, full_matrices=False)
            rows -= rows @ axes[sizes > FLAT].T @ axes[sizes > FLAT]
        tied |= np.linalg.norm(rows, axis=1) <= 10 * FLAT
        loose = np.flatnonzero(~tied)
        if not len(loose):
            return tied
        weights, gap = _nearest_to_origin(rows[loose])
        if gap > 1e-12:  # the origin is outside their hull, so one direction has them all positive
            return tied
        cancelling = loose[weights > 1e-6]
        tied[cancelling], newly = True, rows[cancelling]


def widest_direction(rows: np.ndarray) -> np.ndarray:
    """The shortest d with rows @ d >= 1, if there is one: the caller checks."""
    weights, _ = _nearest_to_origin(rows / np.sqrt(np.mean(rows**2) * rows.shape[1]))
    support = rows[weights > 0]
    return np.linalg.lstsq(support, np.ones(len(support)), rcond=None)[0]


def opposing_direction(rows: np.ndarray, axis: np.ndarray) -> np.ndarray | None:
    """A unit direction of the cone with axis @ d < 0. By Farkas' lemma there is none if the rows sum to `axis`."""
    axis = axis / np.linalg.norm(axis)
    weights, gap = _nearest_combination(rows, axis)
    return None if gap <= FLAT else (weights @ rows - axis) / gap

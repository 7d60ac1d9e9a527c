"""Hessians in factored form, measured as cheaply as their conditioning allows."""

import contextlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.kernels import Hessian
from jaxlogit._sweep.objective import Objective

MOST_COLUMNS = 10_000  # for a dense Hessian
# A Hessian loses as many digits as its largest variance inflation factor has.
MOST_INFLATION = 1e8
MOST_INFLATION_IN_FLOAT32 = 500
MOST_CURVATURE = 0.25  # of a row; as a floor, it gives the design's own Gram matrix
BRIEF_FACTORISATION = range(128, 1600)  # widths at which LAPACK wakes threads that it hardly needs


@dataclass(frozen=True)
class Curvature:
    """The Hessian H at `point`, from every stride-th block, as a triangular W with W'HW = I.

    W is zero for entries of the point that are not free. W W' is the covariance, and the length of
    W'gradient is the Newton decrement: the distance to the optimum in standard errors.
    """

    point: np.ndarray
    stride: int
    whitener: np.ndarray
    diagonal: np.ndarray
    variances: np.ndarray
    first_row: np.ndarray
    radius: float

    @classmethod
    def of(cls, point: np.ndarray, stride: int, hessian: Hessian, whitener: np.ndarray) -> "Curvature":
        variances = np.einsum("ij,ij->i", whitener, whitener)
        matrix, radius = hessian
        return cls(point, stride, whitener, matrix.diagonal().copy(), variances, matrix[0].copy(), radius)

    def length(self, move: np.ndarray) -> float:
        """sqrt(move' H move), for a move of the free entries."""
        held = self.variances == 0
        whitener = self.whitener + np.diag(held) if held.any() else self.whitener
        return float(np.linalg.norm(solve_triangular(whitener, move, check_finite=False)))

    @property
    def inflation(self) -> float:
        return float((self.diagonal * self.variances).max())


def whiten(hessian: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """The inverse Cholesky factor on the free entries, or None if there is none."""
    held = not free.all()
    if held:
        hessian = hessian * np.outer(free, free) + np.diag(~free)
    with one_blas_thread() if len(free) in BRIEF_FACTORISATION else contextlib.nullcontext():
        factor, failed = lapack.dpotrf(hessian.T, lower=True)
        if failed or not math.isfinite(factor.trace()):
            return None
        whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T
    if held:
        whitener[~free] = 0
    return whitener


def trusted(
    point: np.ndarray, stride: int, hessian: Hessian, free: np.ndarray, limit: float = MOST_INFLATION
) -> Curvature | None:
    whitener = whiten(hessian.matrix, free)
    if whitener is None:
        return None
    curvature = Curvature.of(point, stride, hessian, whitener)
    return curvature if curvature.inflation <= limit else None


def measure(objective: Objective, point: np.ndarray, free: np.ndarray, stride: int, dtype: Any) -> Curvature | None:
    """Curvature from one plain Hessian. None if that is too ill-conditioned for `dtype`."""
    limit = MOST_INFLATION_IN_FLOAT32 if dtype == np.float32 else MOST_INFLATION
    return trusted(point, stride, objective.hessian(point, stride, dtype=dtype), free, limit)


def measure_exactly(objective: Objective, point: np.ndarray, free: np.ndarray, floor: float = 0.0) -> Curvature | None:
    """Curvature from all rows, as accurate as a QR decomposition of them. None if it is singular.

    Where the plain Hessian is ill-conditioned, a rough factor of it whitens the rows for another pass.
    """
    hessian = objective.hessian(point, floor=floor)
    current, basis = hessian, None
    for _ in range(4):
        if curvature := trusted(point, 1, current, free):
            return curvature if basis is None else Curvature.of(point, 1, hessian, basis @ curvature.whitener)
        rough = whiten(current.matrix + np.diag(current.matrix.diagonal() * 1e-10), free)
        if rough is None:
            break
        basis = rough if basis is None else basis @ rough
        current = objective.hessian(point, floor=floor, basis=basis)
    return None

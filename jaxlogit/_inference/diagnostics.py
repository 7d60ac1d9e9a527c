"""Statistics for each row of the fitted data. A repeated row gets the value that each copy would."""

from typing import Any

import numpy as np
from scipy.special import log_expit, xlogy

from jaxlogit._inference.source import Source
from jaxlogit._likelihood.by_hand import row_residual, row_variance
from jaxlogit._sweep.scans import beside, scan


def leverage(source: Source) -> Any:
    copies = source.data.copies()

    def work(whitened: np.ndarray, margins: np.ndarray, rows: slice) -> np.ndarray:
        each = source.weights(rows) / np.where(copies[rows] > 0, copies[rows], 1)
        return each * row_variance(margins) * np.einsum("ij,ij->i", whitened, whitened)

    return _returned(source, np.concatenate(list(source.scan_whitened(work))))


def residuals(source: Source, kind: str) -> Any:
    data, trials = source.data, source.data.trials()

    def work(cells: Any, rows: slice) -> np.ndarray:
        margins, target = source.margins(cells, rows), data.target[rows].astype(np.float64)
        residual = row_residual(margins, target)
        if kind == "response":
            return residual
        if kind == "pearson":
            squares = residual**2 / row_variance(margins)
        else:
            halves = [(target, margins), (1 - target, -margins)]
            squares = 2 * sum(xlogy(share, share) - share * log_expit(margin) for share, margin in halves)
        return np.where(residual == 0, 0, np.sign(residual) * np.sqrt(trials[rows] * np.maximum(squares, 0)))

    return _returned(source, np.concatenate(list(scan(data.features, work))))


def _returned(source: Source, values: np.ndarray) -> Any:
    return values if source.resident is None else beside(source.resident, values)

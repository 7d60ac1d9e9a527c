"""Separation among several classes, as that of a binary problem with a row for each observation and class not its own.

The row is x for its own class's params, less x for the other's. It has no intercept of its own and is not centred.
"""

from collections.abc import Iterator

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import Features
from jaxlogit._existence.design import Design, Part
from jaxlogit._existence.rank import without
from jaxlogit._existence.separation import Separation, find_separation
from jaxlogit._pools.hosts import alone
from jaxlogit._pools.parts import Passing
from jaxlogit._pools.pool import Pool
from jaxlogit._pools.survey import Survey
from jaxlogit._sweep.by_products import ProductObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.objective import Objective

PAIR_CELLS = 1 << 22
RULED_OUT = -1e30  # as a class's offset in a row


def _pairs(data: Dataset, classes: int) -> Iterator[Dataset]:
    width = (data.features.width + 1) * (classes - 1)
    size, codes = max(PAIR_CELLS // (width * (classes - 1)), 1), np.eye(classes)[:, 1:]
    dtypes = [np.dtype(np.float64), *np.broadcast_to(np.array(data.features.dtypes), data.features.width)] * (
        classes - 1
    )
    for start in range(0, data.features.rows, size):
        rows = slice(start, start + size)
        own, cells = data.target[rows], data.features.cells(rows)
        signs = codes[own, None] - codes[_rivals(own, classes)]
        matrix = np.einsum("irk,ij->irkj", signs, np.column_stack([np.ones(len(cells)), cells])).reshape(-1, width)
        weights = np.repeat(data.weights_or_ones()[rows], classes - 1)
        yield Dataset(Features(matrix, None, dtypes), np.ones(len(matrix), dtype=bool), weights, None)


def _rivals(own: np.ndarray, classes: int) -> np.ndarray:
    return (own[:, None] + np.arange(1, classes)) % classes


def as_pair_point(params: np.ndarray) -> np.ndarray:
    return np.r_[0, params[1:].ravel()]


def as_params(pair_params: np.ndarray, classes: int) -> np.ndarray:
    return np.pad(pair_params[1:].reshape(classes - 1, -1), [(1, 0), (0, 0)])


def class_separation(objective: Objective, free: np.ndarray, hint: np.ndarray) -> Separation | None:
    classes, device = free.shape[1], objective.device
    chunks, coordinates = (lambda: _pairs(objective.data, classes)), Coordinates.unchanged(free[:, 1:].size)
    first = next(chunks())
    if first.features.rows == objective.rows * (classes - 1):
        pairs: Objective = ProductObjective(first, coordinates, 0.0, device)
    else:
        parts = Passing(chunks, device, "X has changed in place since the fit began. Fit again.")
        survey = Survey.of(parts)
        pairs = Pool(parts, alone, survey.as_dataset(first), survey.tally, coordinates, device)
    point = as_pair_point(objective.coordinates.to_params(hint.T))
    return find_separation(Design(pairs, coordinates), np.r_[False, free.T[1:].ravel()], point)


def ruled_out(separation: Separation, data: Dataset, classes: int) -> np.ndarray:
    def marks(part: Part) -> np.ndarray:
        return separation.marks(part).reshape(-1, classes - 1)

    marked = separation.design.total(marks, lambda one, other: np.vstack([one, other]))
    offset = np.zeros((data.features.rows, classes))
    np.put_along_axis(offset, _rivals(data.target, classes), np.where(marked, RULED_OUT, 0), axis=1)
    return offset


def without_directions(separation: Separation, free: np.ndarray) -> np.ndarray:
    """Hold one entry for each separating direction. Centring mixes columns only into intercepts, which come first."""
    held = as_params(without(np.r_[False, free.T[1:].ravel()], separation.space), free.shape[1]).T
    return free & held

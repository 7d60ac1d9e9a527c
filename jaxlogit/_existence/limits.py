"""Where the coefficients go under separation, and a finite point that stands in for the limit."""

import numpy as np

from jaxlogit._existence import cones
from jaxlogit._existence.design import Part
from jaxlogit._existence.separation import Separation

SUPREMUM_GAP = 5e-7
MOST_SIGN_DIMENSIONS = 200  # separating directions; settling signs grows as the fourth power of this
SIGN_SCAN_CELLS = 4e9  # scanned in all while settling signs


def _params_of_space(separation: Separation) -> np.ndarray:
    """The separating space in the user's coordinates, with exact zeros for coefficients it leaves alone."""
    params = separation.design.coordinates.to_params(separation.space.directions.T)
    params[:, 0] = separation.space.intercepts
    return params.T


def infinite_params(separation: Separation) -> np.ndarray:
    """For each param: 0 if it stays finite, ±inf if all separating directions agree on that, else NaN."""
    axes, design, working = _params_of_space(separation), separation.design, separation.working
    signs = np.where(axes @ separation.direction < 0, -1.0, 1.0)
    limits = np.where(axes.any(axis=1), np.nan, 0.0)
    if axes.shape[1] > MOST_SIGN_DIMENSIONS:
        return limits
    working = working.join(design.search(lambda part: (separation.marks(part), None)))
    rows = separation.signed_rows(working)
    basis = cones.whitening(rows)
    if basis.shape[1] < axes.shape[1]:
        basis = np.eye(axes.shape[1])
    rows, axes = cones.unit_rows(rows @ basis), cones.unit_rows(signs[:, None] * axes @ basis)
    scans = SIGN_SCAN_CELLS // (design.objective.rows * len(axes))
    unsettled = np.isnan(limits)
    for entry in np.flatnonzero(unsettled):
        while unsettled[entry]:
            opposing = cones.opposing_direction(rows, axes[entry])
            if opposing is None:  # none for these rows, so none for all
                limits[entry] = signs[entry] * np.inf
            if opposing is None or (scans := scans - 1) < 0:
                break
            added = separation.short_of(-1e-300, basis @ opposing, working)
            if added.size:
                working = working.join(added)
                rows = np.vstack([rows, cones.unit_rows(separation.signed_rows(added) @ basis)])
            else:
                unsettled &= axes @ opposing > -1e-6
                unsettled[entry] = False
    return limits


def finite_params(separation: Separation, limit: np.ndarray) -> np.ndarray:
    """From `limit`, the optimum of the other rows, go along the widest direction until near the supremum."""
    design, direction = separation.design, _widest_direction(separation)
    weight = design.total(lambda part: part.weights[separation.marks(part)].sum())
    needed = np.log(max(weight, 1.0) / SUPREMUM_GAP)  # a row's loss is below exp(-margin)

    def length(part: Part) -> float:
        margins = part.each(design.coordinates.multiplier(limit)) + (
            0 if part.data.offset is None else part.data.offset
        )
        lengths = (needed - part.signs * margins) / separation.signed_margins(part, direction)
        return np.max(lengths, where=separation.marks(part), initial=0.0)

    with np.errstate(divide="ignore", invalid="ignore"):
        along = design.total(length, np.maximum) * direction
    return design.coordinates.to_params(limit) + _params_of_space(separation) @ along


def _widest_direction(separation: Separation) -> np.ndarray:
    """The direction whose least margin is largest for its mean squared margin.

    It is unique, and its definition mentions neither row order nor units.
    """
    design, working, directions = separation.design, separation.working, separation.space.directions
    basis = np.eye(directions.shape[1])
    for _ in range(2):  # the second round whitens what the first was too ill-conditioned to
        gram = design.gram(directions @ basis)
        scale = 1 / np.sqrt(gram.diagonal())
        sizes, axes = np.linalg.eigh(gram * scale * scale[:, None])
        basis = basis * scale @ axes / np.sqrt(np.maximum(sizes, 1e-14))
        if sizes[0] > 1e-4:
            break
    while True:
        direction = basis @ cones.widest_direction(separation.signed_rows(working) @ basis)
        if not separation.signed_margins(working, direction).min() > 0.5:
            return separation.direction  # outliers can make the gap too narrow for float64 in this metric
        short = separation.short_of(1 - 1e-10, direction, working)
        if not short.size:
            return direction
        working = working.join(short)

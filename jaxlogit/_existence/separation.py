"""Finds the rows that some direction predicts perfectly while making no other row worse."""

from dataclasses import dataclass

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._existence import cones
from jaxlogit._existence.design import Design
from jaxlogit._existence.rank import Dependencies, dependencies_among, generic_mix


@dataclass(frozen=True)
class Separation:
    design: Design
    signs: np.ndarray  # of each row: +1 or -1 by class, 0 if it holds both
    rows: np.ndarray  # marks the separated rows
    space: Dependencies  # spans the directions that leave all other rows alone
    working: np.ndarray  # the separated rows known to matter
    direction: np.ndarray  # in `space`: every separated row's signed margin is positive

    def signed_rows(self, indices: np.ndarray) -> np.ndarray:
        return self.signs[indices, None] * self.design.products(indices, self.space.directions)

    def signed_margins(self, direction: np.ndarray) -> np.ndarray:
        return self.signs * self.design.margins(self.space.directions @ direction)


def find_separation(design: Design, free: np.ndarray, hint: np.ndarray) -> Separation | None:
    """None if no row is separated. `hint` is a solver's last point, and only affects the time taken."""
    target = design.data.target
    signs = (target == 1).astype(np.int8) - (target == 0)
    nearness = -np.abs(np.nan_to_num(design.margins(hint)))
    working = np.union1d(design.some(design.live), design.worst(design.live, nearness))
    tied = working[:0]
    space = loose = None
    while True:
        rows = design.take(working)[:, free] * np.where(signs[working, None] < 0, -1, 1)
        now_tied = working[cones.tied_rows(rows, (signs[working] == 0) | np.isin(working, tied))]
        if space is None or loose is None or len(now_tied) > len(tied):
            tied, space = now_tied, dependencies_among(design, now_tied, free)
            if not len(space.dropped):
                return None
            loose = design.live & (design.distances(generic_mix(space.directions)) > 1)
            loose[tied] = False
        found = Separation(design, signs, loose, space, working[loose[working]], np.zeros(len(space.dropped)))
        if len(found.working):
            rows = found.signed_rows(found.working)
            basis = cones.whitening(rows)
            found.direction[:] = basis @ cones.widest_direction(cones.unit_rows(rows @ basis))
        margins = found.signed_margins(found.direction)
        least = margins[found.working].min() if len(found.working) else 0.0
        wrong = loose & (margins <= max(least, 0) / 2)
        if not wrong.any():
            return found if loose.any() else None
        wrong[working] = False
        if not wrong.any():
            raise ConvergenceError(
                "The classes come so near to being separated that float64 cannot tell whether an estimate exists. "
                "Round the columns to the digits that matter, or add a ridge with alpha.",
                design.coordinates.to_params(hint),
            )
        working = np.union1d(working, design.worst(wrong, -margins))

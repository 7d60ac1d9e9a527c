"""Finds the rows that some direction predicts perfectly while making no other row worse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._existence import cones
from jaxlogit._existence.design import Design, Part, Rows
from jaxlogit._existence.rank import Dependencies, dependencies_among, generic_mix


@dataclass(frozen=True)
class Separation:
    """The separated rows are those that `space` moves, so no list of them is kept."""

    design: Design
    space: Dependencies  # spans the directions that leave all other rows alone
    tied: np.ndarray  # the ids of the rows that define `space`
    working: Rows  # the separated rows known to matter
    direction: np.ndarray  # in `space`: every separated row's signed margin is positive

    def marks(self, part: Part) -> np.ndarray:
        """Which rows of `part` are separated."""
        marked = part.live & (part.each(self.design.distance_from(generic_mix(self.space.directions))) > 1)
        marked[part.positions(self.tied)], marked[part.positions(self.working.ids)] = False, True
        return marked

    def count(self) -> int:
        return int(self.design.total(lambda part: np.count_nonzero(self.marks(part))))

    def signed_rows(self, rows: Rows) -> np.ndarray:
        return rows.signs[:, None] * self.design.products(rows, self.space.directions)

    def signed_margins(self, rows: Rows | Part, direction: np.ndarray) -> np.ndarray:
        times = self.design.coordinates.multiplier(self.space.directions @ direction)
        return rows.signs * (times(rows.cells) if isinstance(rows, Rows) else rows.each(times))

    def short_of(self, least: float, direction: np.ndarray, known: Rows) -> Rows:
        """Separated rows, other than those `known`, whose signed margin is `least` or less."""

        def find(part: Part) -> tuple[np.ndarray, Any]:
            margins = self.signed_margins(part, direction)
            return self.marks(part) & (margins <= least), -margins

        return self.design.search(find, known)


def find_separation(design: Design, free: np.ndarray, hint: np.ndarray) -> Separation | None:
    """None if no row is separated. `hint` is a solver's last point, and only affects the time taken."""
    at_hint = design.coordinates.multiplier(hint)
    working = design.search(lambda part: (part.live, None))
    working = working.join(design.search(lambda part: (part.live, -np.abs(np.nan_to_num(part.each(at_hint))))))
    tied, space = working.ids[:0], None
    while True:
        rows = design.of(working)[:, free] * np.where(working.signs[:, None] < 0, -1, 1)
        now_tied = cones.tied_rows(rows, (working.signs == 0) | np.isin(working.ids, tied))
        if space is None or np.count_nonzero(now_tied) > len(tied):
            tied, space = working.ids[now_tied], dependencies_among(design, working.pick(now_tied), free)
            if not len(space.dropped):
                return None
        loose = ~now_tied & (design.distance_from(generic_mix(space.directions))(working.cells) > 1)
        found, least = (
            Separation(design, space, working.ids[~loose], working.pick(loose), np.zeros(len(space.dropped))),
            0.0,
        )
        if loose.any():
            rows = found.signed_rows(found.working)
            basis = cones.whitening(rows)
            found.direction[:] = basis @ cones.widest_direction(cones.unit_rows(rows @ basis))
            least = found.signed_margins(found.working, found.direction).min()
        wrong = found.short_of(max(least, 0) / 2, found.direction, working)
        if wrong.size:
            working = working.join(wrong)
        elif least > 0 or not loose.any():
            return found if loose.any() else None
        else:
            raise ConvergenceError(
                "The classes come so near to being separated that float64 cannot tell whether an estimate exists. "
                "Round the columns to the digits that matter, or add a ridge with alpha.",
                design.coordinates.to_params(hint),
            )

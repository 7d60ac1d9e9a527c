"""Finds the columns that earlier columns determine."""

from typing import Any, NamedTuple

import numpy as np

from jaxlogit._existence.design import Design, Part, Rows, balance

RANK_TOLERANCE = 1e-11  # of a column's spread, as in R's glm


class Dependencies(NamedTuple):
    """A column for each dropped entry of the point: a direction that changes no margin."""

    dropped: np.ndarray
    directions: np.ndarray
    intercepts: np.ndarray  # each direction's intercept in the user's coordinates; exactly 0 where it is none


def dependencies_among(design: Design, among: Rows, free: np.ndarray) -> Dependencies:
    """Gram-Schmidt in column order on the rows `among`, skipping each column that leaves no residual."""
    width = len(free)
    rows = design.of(among) if among.size else np.zeros((1, width))
    by_column, by_row = balance(rows)
    rows *= by_row[:, None] * by_column
    spreads = np.linalg.norm(rows, axis=0)
    noise = design.rounding * (spreads + np.abs(design.origin) * by_column * np.linalg.norm(rows[:, 0]))
    to_intercept = np.r_[1, -design.origin[1:]] * by_column
    if len(rows) > width:
        rows = np.asarray(np.linalg.qr(rows, mode="r"))

    most = min(rows.shape)
    axes, recipes = np.zeros((most, len(rows))), np.zeros((most, width))  # axes = recipes @ rows.T
    sensitivity = np.zeros(width)  # squared, of each coefficient of a recipe to noise in the column
    rank, dropped, directions, intercepts = 0, [], [], []
    for column in np.flatnonzero(free):
        residual, recipe = rows[:, column].copy(), np.zeros(width)
        recipe[column] = 1
        for _ in range(2):  # the second round restores what the first loses to rounding
            overlap = axes[:rank] @ residual
            residual -= overlap @ axes[:rank]
            recipe[:column] -= overlap @ recipes[:rank, :column]
        length, tolerance = (
            np.linalg.norm(residual),
            RANK_TOLERANCE * spreads[column] + np.abs(recipe) @ noise,
        )
        if length > tolerance and rank < most:
            axes[rank], recipes[rank] = residual / length, recipe / length
            sensitivity += recipes[rank] ** 2
            rank += 1
            continue
        intercept = recipe @ to_intercept
        doubt = tolerance * np.linalg.norm(recipes[:rank] @ to_intercept)
        recipe[recipe**2 <= tolerance**2 * sensitivity] = 0
        dropped.append(column)
        directions.append(recipe * by_column)
        intercepts.append(intercept if abs(intercept) > doubt else 0.0)
    return Dependencies(np.array(dropped, dtype=int), np.reshape(directions, (-1, width)).T, np.array(intercepts))


def generic_mix(directions: np.ndarray) -> np.ndarray:
    """Two points that, between them, every row not orthogonal to all `directions` would notice.

    Directions along a single column are mixed apart: they are exact, and others' noise could hide them.
    """
    factors = np.random.default_rng(0).uniform(1, 2, directions.shape[1])
    single = np.count_nonzero(directions, axis=0) == 1
    return directions @ np.column_stack([factors * single, factors * ~single])


def find_dependencies(design: Design, free: np.ndarray) -> Dependencies:
    """The dependencies that hold on every row of positive weight."""
    working = design.search(lambda part: (part.live, None))
    while True:
        found = dependencies_among(design, working, free)
        if not len(found.dropped):
            return found
        breaking = _breaking(design, found, working)
        if not breaking.size:
            return found
        working = working.join(breaking)


def _breaking(design: Design, found: Dependencies, known: Rows) -> Rows:
    def find(part: Part) -> tuple[np.ndarray, Any]:
        distances = part.each(design.distance_from(generic_mix(found.directions)))
        return part.live & (distances > 1), distances

    return design.search(find, known)


def without(free: np.ndarray, dependencies: Dependencies) -> np.ndarray:
    return free & ~np.isin(np.arange(len(free)), dependencies.dropped)

"""From data to a verdict. The solver's own proof settles the usual case; the rest is looked into in turn."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._existence import limits
from jaxlogit._existence.design import Design, Part
from jaxlogit._existence.rank import Dependencies, find_dependencies, without
from jaxlogit._existence.separation import Separation, find_separation
from jaxlogit._solvers.minimise import minimise
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.scans import require_finite

SeparationKind = Literal["none", "quasi", "complete"]


class Solved(NamedTuple):
    objective: Objective
    free: np.ndarray
    outcome: Outcome


@dataclass(frozen=True)
class Estimate:
    """Vectors have the intercept's slot first, whether or not the model has one."""

    objective: Objective
    brief: Brief  # with collinear columns no longer free
    params: np.ndarray
    finite_params: np.ndarray
    loss: float  # penalty included
    separation: SeparationKind
    collinear: dict[int, list[int]]  # each dropped entry, and those that determine it
    path: Outcome  # over all rows
    # The problem whose optimum gives the finite estimates and their errors. None under complete separation.
    solved: Solved | None
    firth: bool = False
    lasso: float = 0.0  # its penalty, which `loss` leaves out

    @property
    def plain_loss(self) -> float:
        strength = self.objective.strength
        return self.loss - (strength @ self.path.point**2 / 2 if strength.any() else 0.0)


def estimate(objective: Objective, brief: Brief, start: np.ndarray | None) -> Estimate:
    """`brief.exists` says that a penalty guarantees a unique optimum."""
    collinear: dict[int, list[int]] = {}
    outcome = minimise(objective, brief, start)
    if not outcome.proved and not brief.exists:
        design, brief, collinear = drop_collinear(objective, brief)
        if collinear or outcome.rank_in_doubt:
            outcome = minimise(objective, brief)
        if not outcome.proved and (separation := find_separation(design, brief.free, outcome.point)):
            return _at_limit(objective, brief, separation, outcome, collinear)
        if not outcome.proved and len(outcome.points) <= brief.max_iterations:
            outcome = minimise(objective, replace(brief, exists=True), outcome.point)
    return converged(objective, brief, outcome, collinear)


def drop_collinear(objective: Objective, brief: Brief) -> tuple[Design, Brief, dict[int, list[int]]]:
    require_finite(objective.data.features)
    design = Design(objective, objective.coordinates)
    dependencies = find_dependencies(design, brief.free)
    return design, replace(brief, free=without(brief.free, dependencies), full_rank=True), _causes(dependencies)


def converged(objective: Objective, brief: Brief, outcome: Outcome, collinear: dict[int, list[int]]) -> Estimate:
    _require_proof(objective, brief, outcome)
    finite = objective.coordinates.to_params(outcome.point)
    params = finite.copy()
    params[list(collinear)] = np.nan
    solved = Solved(objective, brief.free, outcome)
    return Estimate(objective, brief, params, finite, outcome.losses[-1], "none", collinear, outcome, solved)


def _at_limit(
    objective: Objective, brief: Brief, separation: Separation, path: Outcome, collinear: dict[int, list[int]]
) -> Estimate:
    """In the limit the separated rows cost nothing, and the others are fitted as if alone."""
    rest = objective.keeping(lambda part: ~separation.marks(Part(part)))
    point, loss, solved = np.zeros(len(brief.free)), 0.0, None
    if rest.total_weight:
        reduced = replace(brief, free=without(brief.free, separation.space), exists=True)
        outcome = minimise(rest, reduced)
        _require_proof(rest, reduced, outcome)
        point, loss, solved = outcome.point, outcome.losses[-1], Solved(rest, reduced.free, outcome)
    finite, infinite = limits.finite_params(separation, point), limits.infinite_params(separation)
    params = np.where(infinite == 0, finite, infinite)
    params[list(collinear)] = np.nan
    return Estimate(objective, brief, params, finite, loss, "quasi" if solved else "complete", collinear, path, solved)


def _causes(dependencies: Dependencies) -> dict[int, list[int]]:
    involved = np.vstack([dependencies.intercepts, dependencies.directions[1:]]).T
    pairs = zip(dependencies.dropped.tolist(), involved, strict=True)
    return {entry: np.flatnonzero(row[:entry]).tolist() for entry, row in pairs}


def _require_proof(objective: Objective, brief: Brief, outcome: Outcome) -> None:
    if outcome.proved:
        return
    steps = len(outcome.points) - 1
    cure = (
        "Raise max_iterations."
        if steps >= brief.max_iterations
        else "The likelihood is too flat for float64: look for huge offsets or outliers and for nearly "
        "collinear columns, or add a ridge with alpha."
    )
    raise ConvergenceError(
        f"The fit did not reach the optimum in {steps} steps. {cure} The error's `params` is the last iterate, "
        "which is not an estimate.",
        objective.coordinates.to_params(outcome.point),
    )

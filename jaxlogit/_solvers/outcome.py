"""What a solver is asked, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxlogit._solvers.curvature import Curvature
from jaxlogit._sweep.objective import Objective


def accuracy_for(rows: int) -> float:
    """In standard errors."""
    return 1e-7 if rows <= 10_000 else 1e-4


@dataclass(frozen=True)
class Brief:
    free: np.ndarray  # which entries of the point may change
    accuracy: float  # the distance from the optimum, in standard errors
    mean_weight: float
    max_iterations: int
    on_pass: Callable[[int], None]
    # A solver gives up early on a difficulty that one of these would explain if it were false.
    full_rank: bool = False
    exists: bool = False

    @classmethod
    def of(cls, objective: Objective, free: np.ndarray, max_iterations: int, on_pass: Callable[[int], None]) -> "Brief":
        rows, penalised = objective.live_rows, bool(objective.strength.any())
        return cls(
            free, accuracy_for(rows), objective.total_weight / rows, max_iterations, on_pass, penalised, penalised
        )

    @property
    def tolerance(self) -> float:
        """The accuracy as a decrement. Small weights inflate standard errors, but must not loosen a fit."""
        return self.accuracy * min(1.0, self.mean_weight) ** 0.5


class Outcome(NamedTuple):
    """A solver's path. If `proved`, a unique optimum exists, and the path ends within tolerance of it."""

    points: np.ndarray
    losses: np.ndarray
    proved: bool = False
    curvature: Curvature | None = None
    gradient: np.ndarray | None = None  # from a full pass at the last point
    rank_in_doubt: bool = False  # it stopped at a singular Hessian, before it could say more

    @property
    def point(self) -> np.ndarray:
        return self.points[-1]

"""Backtracking as pure functions of the sums at a trial point. They never evaluate anything.

They take NumPy or JAX arrays, so the same rules serve a compiled loop and a loop on the host.
"""

from typing import Any, NamedTuple

from jaxlogit._sweep.kernels import Sums

SUFFICIENT_DECREASE = 1e-4
LOSS_NOISE = 1e-6


class Search(NamedTuple):
    """The last accepted point, and the step from it that is being tried."""

    point: Any
    loss: Any
    slope: Any  # of the loss along `direction`
    direction: Any
    length: Any

    @property
    def trial(self) -> Any:
        return self.point + self.length * self.direction


def unsearched(start: Any) -> Search:
    """A search whose trial is `start`, and which accepts any finite loss there."""
    xp = start.__array_namespace__()
    loss, slope, length = (xp.asarray(value, dtype=start.dtype) for value in (xp.inf, 0, 1))
    return Search(start, loss, slope, xp.zeros_like(start), length)


def launch(point: Any, sums: Sums, direction: Any, total_weight: Any) -> Search:
    """Try a Newton-like step, lengthened or shortened where it is known to miss."""
    xp, slope = point.__array_namespace__(), (sums.gradient * direction).sum()
    # From zero slopes, a Newton step is least squares. For normal classes it falls short by the factor
    # 1 - R^2, and R^2 is -slope / total_weight. Near the optimum the factor is 1.
    length = 1 / xp.maximum(1 + slope / total_weight, 0.5)
    # The loss is not negative, so a step that promises far more than all of it is too long.
    too_long = -slope * length > 4 * sums.loss
    return Search(point, sums.loss, slope, direction, xp.where(too_long, 4 * sums.loss / -slope, length))


def accepts(search: Search, sums: Sums) -> Any:
    xp, slope = search.point.__array_namespace__(), (sums.gradient * search.direction).sum()
    decreased = sums.loss <= search.loss + SUFFICIENT_DECREASE * search.length * search.slope
    # Near the optimum, differences of the loss drown in rounding, and only slopes can be trusted.
    flattened = (sums.loss <= search.loss * (1 + LOSS_NOISE)) & (slope <= -0.8 * search.slope)
    return (decreased | flattened) & xp.isfinite(sums.loss + slope)


def shorten(search: Search, sums: Sums) -> Search:
    """Go back to where the slope would be zero if it were linear, within limits."""
    xp, slope = search.point.__array_namespace__(), (sums.gradient * search.direction).sum()
    secant = search.slope / (search.slope - slope)
    return search._replace(length=search.length * xp.where(secant > 0.1, xp.minimum(secant, 0.5), 0.1))

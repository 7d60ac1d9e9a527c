"""Backtracking as a pure step: it is told the sums at its trial point, and never evaluates anything."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxlogit._likelihood.loss import dot
from jaxlogit._sweep.kernels import Sums

SUFFICIENT_DECREASE = 1e-4
LOSS_NOISE = 1e-6


class Search(NamedTuple):
    """The last accepted position, and the step from it that is being tried."""

    position: Any
    loss: Any
    slope: Any  # of the loss along `direction`
    direction: Any
    length: Any

    @property
    def trial(self) -> Any:
        return self.position + self.length * self.direction


def begin(position: Any) -> Search:
    """A search whose trial is `position`, and which accepts any finite loss there."""
    return Search(position, jnp.inf, 0.0, 0 * position, 1.0)


def advance(search: Search, sums: Sums, direction: Array) -> tuple[Search, Array]:
    """Accept the trial and head along `direction` from it, or shorten the step. Also says which."""
    slope = dot(sums.gradient, search.direction)
    decreased = sums.loss <= search.loss + SUFFICIENT_DECREASE * search.length * search.slope
    # Near the optimum, differences of the loss drown in rounding, and only slopes can be trusted.
    flattened = (sums.loss <= search.loss * (1 + LOSS_NOISE)) & (slope <= -0.8 * search.slope)
    accepted = (decreased | flattened) & jnp.isfinite(sums.loss + slope)

    # The loss is not negative, so a step that promises far more than all of it is too long.
    new_slope = dot(sums.gradient, direction)
    length = jnp.where(-new_slope > 4 * sums.loss, 4 * sums.loss / -new_slope, 1.0)
    moved = Search(search.trial, sums.loss, new_slope, direction, length)

    secant = search.slope / (search.slope - slope)
    shortened = search._replace(length=search.length * jnp.where(secant > 0.1, jnp.minimum(secant, 0.5), 0.1))
    return choose(accepted, moved, shortened), accepted


def choose(condition: Array, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda one, other: jnp.where(condition, one, other), if_true, if_false)

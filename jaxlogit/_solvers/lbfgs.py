"""optax's L-BFGS in coordinates where an approximate Hessian is the identity."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxlogit._likelihood.loss import dot
from jaxlogit._solvers import line_search
from jaxlogit._solvers.line_search import Search
from jaxlogit._sweep.kernels import Sums

MOST_BACKTRACKS = 25
_DIRECTIONS = optax.scale_by_lbfgs(memory_size=10)


class State(NamedTuple):
    search: Search  # in whitened coordinates, measured from the anchor
    memory: Any


class Visit(NamedTuple):
    point: np.ndarray
    sums: Sums
    decrement: float  # according to the whitener


@jax.jit
def lbfgs_step(state: State, sums: Sums, anchor: Array, whitener: Array) -> tuple[State, Array, Array, Array]:
    """From the sums at the trial point: the new state, whether it accepted, its decrement, the next point."""
    gradient = dot(sums.gradient, whitener)
    ascent, memory = _DIRECTIONS.update(gradient, state.memory, state.search.trial)
    # optax shortens its first step, but here the gradient already is the Newton step.
    usable = (state.memory.count > 0) & (dot(ascent, gradient) > 0)
    direction = -jnp.where(usable, ascent, gradient)
    search, accepted = line_search.advance(state.search, Sums(sums.loss, gradient), direction)
    state = State(search, line_search.choose(accepted, memory, state.memory))
    return state, accepted, jnp.linalg.norm(gradient), anchor + dot(whitener, search.trial)


@functools.lru_cache(maxsize=8)
def _first_state(width: int) -> State:
    """Built in NumPy with the dtypes of later states, so that one program serves every step."""
    shapes = jax.eval_shape(_DIRECTIONS.init, np.zeros(width))
    memory = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    return State(jax.tree.map(np.asarray, line_search.begin(np.zeros(width))), memory)


def walk(evaluate: Callable[[np.ndarray], Sums], anchor: np.ndarray, sums: Sums, whitener: np.ndarray) -> Iterator[Visit]:
    """Yield each accepted point, from `anchor` and its `sums` on, until a line search fails."""
    state, point, backtracks = _first_state(len(anchor)), anchor, 0
    resident = jax.device_put(whitener)
    while backtracks < MOST_BACKTRACKS:
        state, accepted, decrement, following = lbfgs_step(state, sums, anchor, resident)
        backtracks = 0 if accepted else backtracks + 1
        if not backtracks:
            yield Visit(point, sums, float(decrement))
        point = np.asarray(following)
        sums = evaluate(point)

"""optax's L-BFGS in coordinates where an approximate Hessian is the identity."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from jaxlogit._solvers import line_search
from jaxlogit._sweep.blas import times
from jaxlogit._sweep.kernels import Sums
from jaxlogit._sweep.objective import RoughSums

MOST_BACKTRACKS = 25
_DIRECTIONS = optax.scale_by_lbfgs(memory_size=10, scale_init_precond=False)  # the whitener sets the scale


class Visit(NamedTuple):
    point: np.ndarray
    sums: Sums
    decrement: float  # according to the whitener


# The vectors are short, so optimising this program would only add to a first fit's wait.
@functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
def lbfgs_ascent(memory: Any, gradient: Array, position: Array) -> tuple[Array, Any]:
    return _DIRECTIONS.update(gradient, memory, position)


@functools.lru_cache(maxsize=8)
def _empty_memory(width: int) -> Any:
    """Built in NumPy, because each eager JAX operation would compile a program of its own."""
    shapes = jax.eval_shape(_DIRECTIONS.init, np.zeros(width))
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


def walk(
    evaluate: Callable[[np.ndarray], Sums], point: np.ndarray, sums: Sums, whitener: np.ndarray, total_weight: float
) -> Iterator[Visit]:
    """Yield each accepted point, from `point` and its `sums` on, until a line search fails."""
    memory, position = _empty_memory(len(point)), np.zeros(len(point))
    while True:
        if isinstance(sums, RoughSums):  # go on from where the pass really was
            point = point.astype(np.float32).astype(np.float64)
        gradient = times(whitener.T, sums.gradient)
        yield Visit(point, sums, float(np.linalg.norm(gradient)))
        ascent, memory = lbfgs_ascent(memory, gradient, position)
        ascent = np.asarray(ascent)
        direction = -(ascent if ascent @ gradient > 0 else gradient)  # rounding can spoil the memory
        search = line_search.launch(point, sums, times(whitener, direction), total_weight)
        for _ in range(MOST_BACKTRACKS):
            if line_search.accepts(search, sums := evaluate(search.trial)):
                break
            search = line_search.shorten(search, sums)
        else:
            return
        point, position = search.trial, position + search.length * direction

"""Damped Newton steps for small data, all in one compiled call."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._solvers import line_search, proof
from jaxlogit._solvers.curvature import trusted
from jaxlogit._solvers.line_search import Search
from jaxlogit._solvers.outcome import Brief, Outcome
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Blocks
from jaxlogit._sweep.kernels import Hessian, Sums, over_blocks
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.scans import require_finite
from jaxlogit._sweep.threads import await_briefly

MOST_COLUMNS = 200
MOST_PASSES = 30


def newton_step(search: Search, sums: Sums, hessian: Array, free: Array, total_weight: Any) -> tuple[Search, Array]:
    """The search after seeing its trial point, and whether that was accepted."""
    held = jnp.where(free[:, None] & free, hessian, jnp.eye(len(free)))
    factor = lax.linalg.cholesky(held, symmetrize_input=False)
    direction = jax.scipy.linalg.cho_solve((factor, True), -sums.gradient * free)
    onward = line_search.launch(search.trial, sums, direction, total_weight)
    accepted = line_search.accepts(search, sums)
    return jax.tree.map(functools.partial(jnp.where, accepted), onward, line_search.shorten(search, sums)), accepted


class _Run(NamedTuple):
    search: Search
    accepted: Any
    passes: Any
    steps: Any
    hessian: Hessian
    path: Any  # a row of (loss, point) for each accepted trial


@functools.partial(jax.jit, static_argnames="size")
def _run(blocks: Blocks, vectors: Array, limits: Array, size: int) -> Array:
    """Arguments and results are packed, because each array costs more to pass than a step takes."""
    start, strength, free = vectors[0], vectors[1], vectors[2] > 0
    tolerance, most_steps, total_weight = limits

    def unfinished(run: _Run) -> Array:
        far = -run.search.slope > tolerance**2  # false for NaN, as from a singular Hessian
        return (far | (run.passes == 0)) & (run.passes < MOST_PASSES) & (run.steps <= most_steps)

    def step(run: _Run) -> _Run:
        point = run.search.trial
        sums, hessian = over_blocks(functools.partial(kernels.second_order, point), blocks, size)
        sums = kernels.with_penalty(sums, point, strength)
        hessian = hessian._replace(matrix=hessian.matrix + jnp.diag(strength))
        search, accepted = newton_step(run.search, sums, hessian.matrix, free, total_weight)
        path = lax.dynamic_update_index_in_dim(run.path, jnp.hstack([sums.loss, point]), run.steps, 0)
        return _Run(search, accepted, run.passes + 1, run.steps + accepted, hessian, path)

    width = len(start)
    first = _Run(
        line_search.unsearched(start),
        False,
        0,
        0,
        Hessian(jnp.zeros((width, width)), 0.0),
        jnp.zeros((MOST_PASSES, width + 1)),
    )
    run = lax.while_loop(unfinished, step, first)
    scalars = [run.steps, run.accepted, -run.search.slope, run.hessian.radius]
    return jnp.hstack([*scalars, run.search.direction, run.hessian.matrix.ravel(), run.path.ravel()])


def solve_small(objective: Objective, start: np.ndarray, brief: Brief) -> Outcome:
    vectors = np.array([start, objective.strength, brief.free])
    limits = np.array([brief.tolerance, brief.max_iterations, objective.total_weight])
    packed = await_briefly(_run(objective.blocks, vectors, limits, objective.hessian_rows))
    (steps, accepted, squared_decrement, radius), width = packed[:4].tolist(), len(start)
    square = packed[4 : 4 + width * (width + 1)].reshape(-1, width)
    direction, hessian = square[0], Hessian(square[1:], radius)
    path = packed[4 + square.size :].reshape(MOST_PASSES, width + 1)[: max(int(steps), 1)].copy()
    points, losses = path[:, 1:], path[:, 0]
    if not steps:
        require_finite(objective.data.features)
    curvature = trusted(points[-1], 1, hessian, brief.free)
    move = radius * (direction @ direction) ** 0.5
    if accepted and curvature and move < proof.MOST_MOVE:
        decrement = abs(squared_decrement) ** 0.5
        close = decrement <= brief.tolerance or decrement <= proof.attainable(objective, points[-1], curvature, brief)
        if close and (brief.full_rank or proof.clearly_full_rank(objective, curvature)):
            if steps > 1 and move < 1e-6:  # the step in hand squares the error, and is too short to change the sums
                points[-1] += direction
            return Outcome(points, losses, True, curvature)
    return Outcome(points, losses)

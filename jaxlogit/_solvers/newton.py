"""Damped Newton steps: in one compiled call for small data, and on the host for data in parts."""

import functools
from collections.abc import Callable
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
from jaxlogit._sweep.blas import times
from jaxlogit._sweep.blocks import Blocks
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.kernels import Hessian, Sums, over_blocks
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.scans import require_finite
from jaxlogit._sweep.tasks import await_briefly, jit_for_tasks

MOST_WORK = 3e7  # rows times columns squared; beyond it, fewer Hessians repay the returns to Python
MOST_PASSES, PASSES_BEFORE_DOUBT = 30, 8


def newton_step(search: Search, sums: Sums, hessian: Array, free: Array, total_weight: Any) -> tuple[Search, Array]:
    """The search after seeing its trial point, and whether that was accepted."""
    held = jnp.where(free[:, None] & free, hessian, jnp.eye(len(free), dtype=hessian.dtype))
    factor = lax.linalg.cholesky(held, symmetrize_input=False)
    direction = jax.scipy.linalg.cho_solve((factor, True), jnp.where(free, -sums.gradient, 0))
    onward = line_search.launch(search.trial, sums, direction, total_weight)
    accepted = line_search.accepts(search, sums)
    return jax.tree.map(functools.partial(jnp.where, accepted), onward, line_search.shorten(search, sums)), accepted


def inverse_on(hessian: Array, free: Array) -> Array:
    """Zero outside the free entries, and NaN if it is singular."""
    both, identity = free[:, None] & free, jnp.eye(len(free), dtype=hessian.dtype)
    factor = jnp.linalg.cholesky(jnp.where(both, hessian, identity))
    return jnp.where(both, jax.scipy.linalg.cho_solve((factor, True), identity), 0)


class Run(NamedTuple):
    search: Search
    accepted: Any
    passes: Any
    steps: Any
    hessian: Any  # its matrix: the radius would cost a sixth of each pass, so callers look at the rows once instead
    path: Any  # a row of (loss, point) for each accepted trial


def iterate(
    evaluate: Callable[[Array], tuple[Sums, Hessian]],
    start: Array,
    free: Array,
    total_weight: Any,
    unfinished: Callable[[Run], Array],
) -> Run:
    """The compiled loop, for up to MOST_PASSES passes."""

    def step(run: Run) -> Run:
        point = run.search.trial
        sums, hessian = evaluate(point)
        search, accepted = newton_step(run.search, sums, hessian.matrix, free, total_weight)
        path = lax.dynamic_update_index_in_dim(run.path, jnp.hstack([sums.loss, point]), run.steps, 0)
        return Run(search, accepted, run.passes + 1, run.steps + accepted.astype(jnp.int32), hessian.matrix, path)

    width, zeros = len(start), functools.partial(jnp.zeros, dtype=start.dtype)
    hessian, count = zeros((width, width)), jnp.int32(0)
    first = Run(line_search.unsearched(start), False, count, count, hessian, zeros((MOST_PASSES, width + 1)))
    return lax.while_loop(lambda run: (run.passes == 0) | (unfinished(run) & (run.passes < MOST_PASSES)), step, first)


def penalised(sums: Sums, hessian: Hessian, point: Array, strength: Array) -> tuple[Sums, Hessian]:
    return kernels.with_penalty(sums, point, strength), hessian._replace(matrix=hessian.matrix + jnp.diag(strength))


@functools.partial(jit_for_tasks, static_argnames="size")
def _run(blocks: Blocks, vectors: Array, limits: Array, size: int) -> Array:
    """Arguments and results are packed, because each array costs more to pass than a step takes.

    Each is unpacked where it is used, which saves compiling a kernel for it.
    """

    def evaluate(point: Array) -> tuple[Sums, Hessian]:
        sums, hessian = over_blocks(functools.partial(kernels.second_order, point), blocks, size)
        return penalised(sums, hessian, point, vectors[1])

    def unfinished(run: Run) -> Array:
        tolerance, most_steps, _ = limits
        return (-run.search.slope > tolerance**2) & (run.steps <= most_steps)  # false for NaN, as when singular

    run = iterate(evaluate, vectors[0], vectors[2] > 0, limits[2], unfinished)
    scalars = [run.steps, run.accepted, -run.search.slope]
    return jnp.hstack([*scalars, run.search.direction, run.hessian.ravel(), run.path.ravel()])


def solve_small(objective: BlockObjective, start: np.ndarray, brief: Brief) -> Outcome:
    vectors = np.array([start, objective.strength, brief.free])
    limits = np.array([brief.tolerance, brief.max_iterations, objective.total_weight])
    packed = await_briefly(_run(objective.blocks, vectors, limits, objective.hessian_rows))
    (steps, accepted, squared_decrement), width = packed[:3].tolist(), len(start)
    square = packed[3 : 3 + width * (width + 1)].reshape(-1, width)
    direction, hessian = square[0], Hessian(square[1:], np.inf)
    path = packed[3 + square.size :].reshape(MOST_PASSES, width + 1)[: max(int(steps), 1)].copy()
    points, losses = path[:, 1:], path[:, 0]
    if not steps:
        require_finite(objective.data.features)
    params = objective.coordinates.to_params(direction)
    move = np.abs(params[0] + times(objective.data.features.matrix, params[1:])).max()
    if move >= proof.MOST_MOVE:  # perhaps only in rows that do not count
        (move,) = objective.reach(points[-1], direction[None], 1)
    return _judged(
        objective, brief, points, losses, hessian, direction, squared_decrement if accepted else np.inf, move
    )


def solve_in_passes(objective: Objective, start: np.ndarray, brief: Brief) -> Outcome:
    """For data that is dear to read: every pass measures the Hessian too, so few are needed."""
    points: list[np.ndarray] = []
    search, losses = line_search.unsearched(start), []
    most_passes = MOST_PASSES if brief.exists else PASSES_BEFORE_DOUBT
    for _ in range(most_passes):
        point = search.trial
        evaluated = objective.total(kernels.second_order, point)
        arguments = search, *evaluated, objective.strength, brief.free, objective.total_weight
        search, accepted, hessian = jax.tree.map(np.asarray, _host_step(*arguments))
        brief.on_pass(1)
        if accepted or not points:
            points.append(point)
            losses.append(search.loss)
        if not -search.slope > brief.tolerance**2 or len(points) > brief.max_iterations:
            break
    squared_decrement = -search.slope if accepted else np.inf
    move = hessian.radius * np.linalg.norm(search.direction)
    return _judged(
        objective, brief, np.array(points), np.array(losses), hessian, search.direction, squared_decrement, move
    )


@jax.jit
def _host_step(
    search: Search, sums: Sums, hessian: Hessian, strength: Array, free: Array, total_weight: Array
) -> tuple[Search, Array, Hessian]:
    sums, hessian = penalised(sums, hessian, search.trial, strength)
    return *newton_step(search, sums, hessian.matrix, free, total_weight), hessian


def _judged(
    objective: Objective,
    brief: Brief,
    points: np.ndarray,
    losses: np.ndarray,
    hessian: Hessian,
    direction: np.ndarray,
    squared_decrement: Any,
    move: float,
) -> Outcome:
    """`move` bounds how far the step `direction` moves any margin."""
    curvature = trusted(points[-1], 1, hessian, brief.free)
    decrement = abs(squared_decrement) ** 0.5
    if curvature and move < proof.MOST_MOVE:
        close = decrement <= brief.tolerance or decrement <= proof.attainable(objective, points[-1], curvature, brief)
        if close and (brief.full_rank or proof.clearly_full_rank(objective, curvature)):
            # The step in hand squares the error, and is too short to change the sums.
            if len(points) > 1 and move < 1e-6:
                points[-1] += direction
            return Outcome(points, losses, True, curvature)
    return Outcome(points, losses)

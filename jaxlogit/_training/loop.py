"""The compiled loop behind `train`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Blocks
from jaxlogit._sweep.draws import random_bits
from jaxlogit._sweep.kernels import Sums, over_blocks


class Plan(NamedTuple):
    """What the compiled program depends on."""

    optimizer: Any
    intercept: bool
    block_rows: int
    batch_size: int | None


class Problem(NamedTuple):
    blocks: Blocks
    total_weight: Any
    cumulative_weights: Any | None  # for drawing minibatches
    strength: Any
    stream: Any
    marks: Any  # the steps to record


class Progress(NamedTuple):
    step: Any
    params: Any
    state: Any
    finite: Any
    recorded: Any
    history: Any  # a row of (loss, params) for each mark


@functools.lru_cache(maxsize=16)  # each optimizer object is a new program, so old ones must be let go
def compile_loop(plan: Plan) -> tuple[Callable[..., Progress], Callable[..., Progress]]:
    """`begin(params, problem)`, and `advance(progress, problem, stop, given)`, which runs up to step `stop`.

    `given` is None, or for a single step, the sums at its params.
    """
    optimizer = optax.with_extra_args_support(plan.optimizer)

    def update(progress: Progress, problem: Problem, given: Sums | None = None) -> Progress:
        evaluate = _batch_objective(plan, problem, progress.step)
        searched = line_search_state(progress.state) if plan.batch_size is None else None
        if searched is None:
            loss, gradient = given or evaluate(progress.params)
        else:
            known = Sums(searched.value, searched.grad)
            loss, gradient = lax.cond(jnp.isfinite(known.loss), lambda: known, lambda: evaluate(progress.params))

        def value_fn(params: Array) -> Array:
            """The loss in a form whose `jax.grad` is the pass's own, so a line search reads X once a trial."""
            fixed = lax.stop_gradient(params)
            sums = evaluate(fixed)
            return sums.loss + jnp.sum(sums.gradient * (params - fixed))

        changes, state = optimizer.update(
            gradient, progress.state, progress.params, value=loss, grad=gradient, value_fn=value_fn
        )
        row = jnp.hstack([loss, progress.params])
        return Progress(
            progress.step + 1,
            optax.apply_updates(progress.params, changes),
            state,
            jnp.isfinite(row).all(),
            progress.recorded + (progress.step == problem.marks[progress.recorded]),
            lax.dynamic_update_index_in_dim(progress.history, row, progress.recorded, 0),
        )

    def begin(params: Array, problem: Problem) -> Progress:
        history = jnp.zeros((len(problem.marks), len(params) + 1))
        first = Progress(0, params, optimizer.init(params), True, 0, history)
        # Some optimizers widen a float32 in their state at the first step, which a loop does not allow.
        return jax.tree.map(
            lambda leaf, later: jnp.asarray(leaf, later.dtype), first, jax.eval_shape(update, first, problem)
        )

    def advance(progress: Progress, problem: Problem, stop: Array, given: Sums | None) -> Progress:
        return lax.while_loop(
            lambda now: now.finite & (now.step < stop), lambda now: update(now, problem, given), progress
        )

    return jax.jit(begin), jax.jit(advance)


def _batch_objective(plan: Plan, problem: Problem, step: Array) -> Callable[[Array], Sums]:
    """The mean loss of this step's batch plus the ridge, and its gradient."""
    batch = None
    if plan.batch_size is not None:
        bits = random_bits(problem.stream, (step * plan.batch_size + jnp.arange(plan.batch_size)).astype(jnp.uint64))
        draws = (bits >> 12).astype(jnp.int64) * 2.0**-52 * problem.total_weight
        # A weight means a repeated row, so it sets how often the row is drawn, and then counts once.
        cumulative = problem.cumulative_weights
        chosen = draws.astype(int) if cumulative is None else jnp.searchsorted(cumulative, draws, side="right")
        batch = problem.blocks.take(chosen)._replace(weights=jnp.ones(plan.batch_size))

    def evaluate(params: Array) -> Sums:
        point = params if plan.intercept else jnp.pad(params, (1, 0))
        on_rows = functools.partial(kernels.loss_and_gradient, point)
        sums = over_blocks(on_rows, problem.blocks, plan.block_rows) if batch is None else on_rows(batch)
        count = plan.batch_size or problem.total_weight
        loss, gradient = kernels.with_penalty(Sums(sums.loss / count, sums.gradient / count), point, problem.strength)
        return Sums(loss, gradient if plan.intercept else gradient[1:])

    return evaluate


def line_search_state(state: Any) -> Any | None:
    """The state of a line search that ends the optimizer's chain: it holds the sums at the next params."""
    while type(state) is tuple and state:
        state = state[-1]
    return state if isinstance(state, optax.ScaleByZoomLinesearchState) else None

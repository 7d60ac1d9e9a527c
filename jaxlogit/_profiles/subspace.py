"""Newton steps within a subspace, for profile likelihoods and Firth's estimate.

A small ridge on each step, in proportion to the gradient, bounds its length. So these steps also reach the
least loss where that is only approached, as under separation. They prove nothing about existence.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlogit._solvers import line_search
from jaxlogit._solvers.line_search import Search
from jaxlogit._solvers.minimise import null_point
from jaxlogit._solvers.newton import newton_step
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.blocks import Blocks
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.kernels import Hessian, Sums, over_blocks
from jaxlogit._sweep.objective import Objective
from jaxlogit._sweep.tasks import jit_for_tasks, run_tasks
from jaxlogit._threads import CORES

TILE = 32  # small problems solved in one compiled call
COMPILED_WORK = 1 << 24  # rows times columns squared; more would keep Ctrl-C waiting
MOST_PASSES = 2000
LEAST_LENGTH = 1e-20
NEGLIGIBLE_LEVERAGE = 0.003  # leaving it out of a step's matrix slows convergence by no more than this factor
LIFT = 25.0  # for each column: keeps the penalised loss positive, as the line search assumes


class Minima(NamedTuple):
    """A row for each problem."""

    points: Any
    losses: Any  # with any penalty, up to a constant that depends on the basis
    distances: Any  # estimated, from the minimum, in standard errors
    doubts: Any  # for Firth, the largest standard error of a margin


class _Run(NamedTuple):
    search: Search  # along the basis, from the start
    passes: Any
    distance: Any
    doubt: Any
    going: Any


@dataclass(frozen=True)
class Subspace:
    """The points that differ from a start along the columns of `basis`, a whitener of some nearby Hessian."""

    objective: Objective
    basis: np.ndarray
    firth: bool
    on_pass: Callable[[int], None]

    def null_point(self) -> np.ndarray:
        return null_point(self.objective, np.count_nonzero(self.basis, axis=1) > 0)

    @one_blas_thread()
    def minimise(
        self, starts: np.ndarray, normals: np.ndarray, tolerance: float, most_passes: int = MOST_PASSES
    ) -> Minima:
        """From each start, moving at right angles to its `normals`: orthonormal or zero rows, along the basis."""
        objective, limits = self.objective, np.array([tolerance, most_passes])
        normals = np.pad(normals, [(0, 0), (0, max(2 - normals.shape[1], 0)), (0, 0)])  # one program for 0, 1 and 2
        if (
            isinstance(objective, BlockObjective)
            and objective.small
            and objective.rows * len(self.basis) ** 2 <= COMPILED_WORK
        ):
            share = min(TILE, -(-len(starts) // CORES))

            def tile(first: int) -> Minima:
                count = min(share, len(starts) - first)
                chosen = first + np.arange(TILE) % count
                arguments = starts[chosen], normals[chosen], count, self.basis, limits
                found = _compiled(objective.blocks, *arguments, objective.hessian_rows, self.firth)
                return Minima(*(np.asarray(part)[:count] for part in found))

            parts = []
            for part in run_tasks(tile, range(0, len(starts), share), objective.device):
                parts.append(part)
                self.on_pass(1)
            return Minima(*map(np.concatenate, zip(*parts, strict=True)))
        parts = [self._on_host(*problem, limits) for problem in zip(starts, normals, strict=True)]
        return Minima(*map(np.array, zip(*parts, strict=True)))

    @functools.cached_property
    def _mild(self) -> bool:
        """Whether the basis is conditioned well enough to apply to the Hessian, which is cheaper than to the rows."""
        lengths = np.linalg.norm(self.basis, axis=1)
        return bool(np.linalg.cond(self.basis[lengths > 0].T / lengths[lengths > 0]) < 1e3)

    def _on_host(self, start: np.ndarray, normals: np.ndarray, limits: np.ndarray) -> Minima:
        run = _begin(np.zeros(len(start)))
        while run.going:
            point = start + self.basis @ run.search.trial
            evaluated = _evaluate(self.objective.total, point, self.basis, self.firth, self._mild)
            run = jax.tree.map(np.asarray, _step(run, *evaluated, normals, limits))
            self.on_pass(1)
        return _end(run, start, self.basis)


@functools.partial(jit_for_tasks, static_argnames=("size", "firth"))
def _compiled(
    blocks: Blocks, starts: Array, normals: Array, count: Array, basis: Array, limits: Array, size: int, firth: bool
) -> Minima:
    def total(kernel: Callable[..., Any], point: Array, *arguments: Any) -> Any:
        return over_blocks(lambda rows: kernel(point, rows, *arguments), blocks, size)

    def solve(index: Array, found: Minima) -> Minima:
        def step(run: _Run) -> _Run:
            evaluated = _evaluate(total, starts[index] + basis @ run.search.trial, basis, firth)
            return _step(run, *evaluated, normals[index], limits)

        run = lax.while_loop(lambda run: run.going, step, _begin(jnp.zeros(len(basis))))
        return jax.tree.map(lambda every, one: every.at[index].set(one), found, _end(run, starts[index], basis))

    return lax.fori_loop(0, count, solve, Minima(starts, *jnp.zeros((3, len(starts)))))


def _evaluate(
    total: Callable[..., Any], point: Any, basis: Any, firth: bool, mild: bool = False
) -> tuple[Sums, Hessian]:
    """The sums and the matrix to step by, along the basis. `total` merges a kernel over all rows."""
    sums, hessian = total(kernels.second_order, point, None if mild else basis)
    if mild:
        hessian = hessian._replace(matrix=_along(hessian.matrix, basis))
    if not firth:
        return Sums(sums.loss, sums.gradient @ basis), hessian._replace(radius=0.0)
    factor, whitener = _factorise(hessian.matrix, basis)
    return _penalise(sums, *total(kernels.jeffreys, point, whitener, NEGLIGIBLE_LEVERAGE), factor, basis)


@jax.jit
def _along(matrix: Array, basis: Array) -> Array:
    return basis.T @ matrix @ basis


@jax.jit
def _factorise(hessian: Array, basis: Array) -> tuple[Array, Array]:
    factor = jnp.linalg.cholesky(hessian + jnp.diag(~basis.any(axis=0)))
    return factor, jax.scipy.linalg.solve_triangular(factor, basis.T, lower=True).T


@jax.jit
def _penalise(sums: Sums, gradient: Array, added: Hessian, factor: Array, basis: Array) -> tuple[Sums, Hessian]:
    loss = sums.loss + jnp.sum(LIFT - jnp.log(factor.diagonal()))
    bound = _along(jnp.eye(len(factor)) + added.matrix, factor.T)  # from above, on the penalised Hessian
    return Sums(loss, (sums.gradient + gradient) @ basis), added._replace(matrix=bound)


def _begin(zeros: Any) -> _Run:
    xp = zeros.__array_namespace__()
    return _Run(line_search.unsearched(zeros), xp.zeros(()), xp.asarray(xp.inf), xp.zeros(()), xp.asarray(True))


@jax.jit
def _step(run: _Run, sums: Sums, hessian: Hessian, normals: Array, limits: Array) -> _Run:
    tolerance, most_passes = limits
    identity, across = jnp.eye(len(hessian.matrix)), normals.T @ normals
    within = identity - across
    gradient = within @ sums.gradient
    reach = 10 * (1 + jnp.sqrt(jnp.abs(sums.loss)) + jnp.linalg.norm(run.search.trial))
    ridge = jnp.linalg.norm(gradient) / reach + 1e-14 * hessian.matrix.diagonal().max() + 1e-300
    matrix = within @ hessian.matrix @ within + ridge * identity + (ridge + jnp.trace(hessian.matrix)) * across
    search, accepted = newton_step(run.search, Sums(sums.loss, gradient), matrix, identity.any(axis=0), jnp.inf)
    search = search._replace(direction=within @ search.direction)
    # Firth's steps shrink at a steady rate, so those to come add up to more than the next.
    decrement, rate = jnp.sqrt(jnp.abs(search.slope)), jnp.sqrt(jnp.abs(search.slope / run.search.slope))
    distance = jnp.where(accepted, decrement / (1 - jnp.where(rate < 0.99, rate, 0.99)), run.distance)
    # Where every margin is precise, that rate is known to be small, and the step in hand can be taken on trust.
    known_rate = hessian.radius**2 + NEGLIGIBLE_LEVERAGE + decrement * hessian.radius
    trusted = accepted & (hessian.radius > 0) & (known_rate < 0.1) & (decrement * known_rate <= tolerance)
    ahead = search._replace(point=search.trial, loss=search.loss + search.slope / 2)
    search = jax.tree.map(functools.partial(jnp.where, trusted), ahead, search)
    distance = jnp.where(trusted, decrement * known_rate, distance)
    going = (distance > tolerance) & (run.passes + 1 < most_passes) & (search.length > LEAST_LENGTH)
    return _Run(search, run.passes + 1, distance, jnp.where(accepted, hessian.radius, run.doubt), going)


def _end(run: _Run, start: Any, basis: Any) -> Minima:
    return Minima(start + basis @ run.search.point, run.search.loss, run.distance, run.doubt)

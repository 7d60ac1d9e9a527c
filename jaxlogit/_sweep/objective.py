"""The penalised loss of a dataset, evaluated by passes over all of its blocks or every few of them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blocks import Blocks, block_rows, is_small, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, is_host
from jaxlogit._sweep.kernels import Sums, over_blocks
from jaxlogit._sweep.threads import CORES, run_tasks

CACHE_CELLS = 1 << 15  # a block stays in a core's cache between the two products of a gradient
DEVICE_CELLS = 1 << 25
THREAD_CELLS = 1 << 18  # less work than this does not repay waking a thread
TASK_CELLS = 1 << 28  # keeps one task, and so the wait after Ctrl-C, under a second
WIDE = 400  # from this width, XLA's own threads share out a Hessian's product


class Objective:
    """The summed loss plus the ridge, as a function of a point. Use it inside `computing_on(device)`.

    With `stride`, a pass reads every stride-th block and scales its sums up to the whole data.
    """

    def __init__(self, data: Dataset, coordinates: Coordinates, alpha: float, device: Device) -> None:
        self.data, self.coordinates, self.device = data, coordinates, device
        self.small = is_small(data)
        self.blocks = lay_out(data, coordinates, device)
        self.class_weights = data.class_weights()
        self.total_weight = sum(self.class_weights)
        self.strength = np.zeros(data.features.width + 1)
        if alpha:
            self.strength[1:] = self.total_weight * alpha / coordinates.scale / coordinates.scale
        if is_host(device):
            by_column = self.blocks.layout == "columns"  # needs longer runs to read at speed
            self.gradient_rows = block_rows(data, CACHE_CELLS << by_column, 64 if by_column else 8, 2048)
            self.hessian_rows = block_rows(data, CACHE_CELLS, 256, 1024)
        else:
            most = max(data.features.rows // 64, 1024)  # enough blocks to take a sample of
            self.gradient_rows = self.hessian_rows = block_rows(data, DEVICE_CELLS, most=most)
        self._sampled: dict[tuple[int, int], tuple[float, float]] = {}

    def hessian_cost(self) -> float:
        """Roughly the time of one Hessian, in passes."""
        return 1.5 + self.data.features.width / 45

    def sampled_weights(self, stride: int, size: int) -> tuple[float, float]:
        """The weight of each class in the blocks that a pass with `stride` reads."""
        if stride == 1:
            return self.class_weights
        if (stride, size) not in self._sampled:
            rows = self.data.features.rows
            starts = range(stride // 2 * size, rows, stride * size)
            chosen = np.add.outer(starts, np.arange(size)).ravel().astype(np.intp)
            self._sampled[stride, size] = self.data.class_weights(chosen[: np.searchsorted(chosen, rows)])
        return self._sampled[stride, size]

    def blow_up(self, stride: int, size: int) -> float:
        """The factor from a sample's sums to the whole data's."""
        return self.total_weight / (sum(self.sampled_weights(stride, size)) or self.total_weight)

    def sums(self, point: np.ndarray, stride: int = 1, prior: Any = 0.0) -> Sums:
        """The objective and its gradient. `prior` adds to the ridge's strength."""
        size = self.gradient_rows
        factor = self.blow_up(stride, size)
        spans = self._spans(size, stride)
        strength = (self.strength + prior) / (factor * len(spans))
        total = factor * self._pass(lambda span: _sums(self.blocks, span, point, strength, size), spans)
        return Sums(float(total[0]), total[1:])

    def hessian(
        self,
        point: np.ndarray,
        stride: int = 1,
        *,
        floor: float = 0.0,
        basis: np.ndarray | None = None,
        dtype: Any = np.float64,
    ) -> np.ndarray:
        size = self.hessian_rows
        total = self._gram_pass(lambda span: _hessian(self.blocks, span, point, floor, basis, size, dtype), stride)
        total *= self.blow_up(stride, size)
        if basis is None:
            total[np.diag_indices_from(total)] += self.strength
        elif self.strength.any():
            total += (basis.T * self.strength) @ basis
        return total

    def score_products(self, point: np.ndarray, basis: np.ndarray) -> np.ndarray:
        return self._gram_pass(lambda span: _score_products(self.blocks, span, point, basis, self.hessian_rows), 1)

    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        """The largest change of margin under each move, over the rows of `hessian(point, stride)`."""
        size = self.hessian_rows
        spans = self._spans(size, stride)
        return self._pass(lambda span: _reach(self.blocks, span, point, moves, size), spans, np.maximum)

    def _gram_pass(self, program: Callable[[np.ndarray], Array], stride: int) -> np.ndarray:
        spans = self._spans(self.hessian_rows, stride, self.hessian_cost())
        if self.data.features.width < WIDE:
            return self._pass(program, spans)
        return functools.reduce(np.add, (self._pass(program, [span]) for span in spans))

    def _spans(self, size: int, stride: int, cost: float = 1.0) -> list[np.ndarray]:
        """Split a pass into tasks of (first block, count, stride)."""
        rows, width = self.data.features.matrix.shape
        count = len(range(stride // 2, -(-rows // size), stride))
        work = int(count * size * (width + 16) * cost)  # a row's exp and log cost about 16 cells
        shared = is_host(self.device) and (cost == 1 or width < WIDE)
        threads = max(1, min(CORES, work // THREAD_CELLS)) if shared else 1
        tasks = max(1, min(count, threads * -(-work // (TASK_CELLS * threads))))
        edges = [count * task // tasks for task in range(tasks + 1)]
        return [np.array([stride // 2 + low * stride, high - low, stride]) for low, high in zip(edges, edges[1:])]

    def _pass(self, program: Callable[[np.ndarray], Array], spans: list[np.ndarray], merge: Any = np.add) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            total = functools.reduce(merge, run_tasks(lambda span: np.array(program(span)), spans, self.device))
        if not np.isfinite(total).all():
            self.data.features.require_finite()
        return total


@functools.partial(jax.jit, static_argnames="size")
def _sums(blocks: Blocks, span: Array, point: Array, strength: Array, size: int) -> Array:
    sums = over_blocks(functools.partial(kernels.loss_and_gradient, point), blocks, size, span)
    return jnp.hstack(kernels.with_penalty(sums, point, strength))


@functools.partial(jax.jit, static_argnames=("size", "dtype"))
def _hessian(blocks: Blocks, span: Array, point: Array, floor: Array, basis: Any, size: int, dtype: Any) -> Array:
    return over_blocks(lambda rows: kernels.hessian(point, rows, floor, basis, dtype), blocks, size, span)


@functools.partial(jax.jit, static_argnames="size")
def _score_products(blocks: Blocks, span: Array, point: Array, basis: Array, size: int) -> Array:
    return over_blocks(lambda rows: kernels.score_products(point, rows, basis), blocks, size, span)


@functools.partial(jax.jit, static_argnames="size")
def _reach(blocks: Blocks, span: Array, point: Array, moves: Array, size: int) -> Array:
    return over_blocks(lambda rows: kernels.reach(point, rows, moves), blocks, size, span, jnp.maximum)

"""The objective of one dense array, by compiled passes over all of its blocks or every few of them."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlogit._data.dataset import Dataset
from jaxlogit._sweep import kernels
from jaxlogit._sweep.blas import one_blas_thread
from jaxlogit._sweep.blocks import Blocks, block_rows, is_small, lay_out
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, is_host
from jaxlogit._sweep.kernels import Hessian, Sums, over_blocks
from jaxlogit._sweep.objective import Objective, RoughSums
from jaxlogit._sweep.scans import CACHE_CELLS, DEVICE_CELLS, require_finite, scan
from jaxlogit._sweep.tasks import (
    ROW_WORK,
    Span,
    await_briefly,
    jit_for_tasks,
    once_in_background,
    run_tasks,
    split_blocks,
)
from jaxlogit._threads import CORES

UNDERFLOW = 750  # beyond this margin a row has no curvature in float64
WIDE = 400  # from this width, XLA's own threads share out a Hessian's product


class BlockObjective(Objective):
    """With `stride`, a pass reads every stride-th block and scales its sums up to the whole data."""

    def __init__(self, data: Dataset, coordinates: Coordinates, alpha: Any, device: Device, first_id: int = 0) -> None:
        super().__init__(data, coordinates, alpha, device, first_id)
        self.small = is_small(data)
        self.blocks = lay_out(data, self.coordinates, device)
        if is_host(device):
            by_columns = self.blocks.layout == "columns"  # short runs of a column read slowly
            cells, least, most = (16 * CACHE_CELLS, 512, 4096) if by_columns else (CACHE_CELLS, 8, 1024)
            self.gradient_rows = block_rows(data, cells, least, most)
            self.hessian_rows = block_rows(data, CACHE_CELLS, 256 if self.small else 512, most)
        else:
            most = max(data.features.rows // 64, 1024)  # enough blocks to take a sample of
            self.gradient_rows = self.hessian_rows = block_rows(data, DEVICE_CELLS, most=most)
        self._sampled: dict[tuple[int, int], tuple[float, float]] = {}

    def compile_ahead(self, dtypes: Iterable[Any]) -> None:
        """Compile the passes in another thread. One compilation leaves cores idle, and a first fit needs several."""
        leaves, structure = jax.tree.flatten(self.blocks)
        signature = structure, self.device, *map(jax.typeof, leaves)
        for dtype in dtypes:
            arguments = self.blocks, (0, 0, 1), self.strength, self.strength, self.gradient_rows, dtype
            once_in_background(hash((signature, dtype)), functools.partial(_sums, *arguments), self.device)

    def sampled_weights(self, stride: int, size: int) -> tuple[float, float]:
        if stride == 1:
            return self.class_weights
        if (stride, size) not in self._sampled:
            whole = self.data.features.rows // size * size
            self._sampled[stride, size] = self.data.class_weights(
                lambda vector: vector[:whole].reshape(-1, size)[stride // 2 :: stride]
            )
        return self._sampled[stride, size]

    def sums(self, point: np.ndarray, stride: int = 1, prior: Any = 0.0, dtype: Any = np.float64) -> Sums:
        size = self.gradient_rows
        factor = self.blow_up(stride, size)
        spans = self._spans(size, stride)
        strength = (self.strength + prior) / (factor * len(spans))
        total = factor * self._pass(lambda span: _sums(self.blocks, span, point, strength, size, dtype), spans)
        return (Sums if dtype == np.float64 else RoughSums)(total[0], total[1:])

    def plain_sums(self, point: np.ndarray) -> Sums:
        if point.ndim == 1 and not self.strength.any():
            return self.sums(point)
        size = self.gradient_rows
        spans = self._spans(size, 1)
        return self._pass(lambda span: _total(kernels.loss_and_gradient, self.blocks, span, point, (), size), spans)

    def _loss_hessian(self, point: np.ndarray, stride: int, floor: float, basis: Any, dtype: Any) -> Hessian:
        size = self.hessian_rows
        spans = self._spans(size, stride, self.hessian_cost())
        return self._pass(lambda span: _hessian(self.blocks, span, point, floor, basis, size, dtype), spans, gram=True)

    def total(self, kernel: Callable[..., Any], point: np.ndarray, *arguments: Any) -> Any:
        size = self.hessian_rows
        spans = self._spans(size, 1, self.hessian_cost())
        return self._pass(lambda span: _total(kernel, self.blocks, span, point, arguments, size), spans, gram=True)

    def reach(self, point: np.ndarray, moves: np.ndarray, stride: int) -> np.ndarray:
        data, size = self.data, self.hessian_rows
        times = self.coordinates.multiplier(np.vstack([point, moves]).T)

        def work(cells: Any, rows: slice) -> np.ndarray:
            margins = times(cells)
            curved = np.abs(margins[:, 0] + (0 if data.offset is None else data.offset[rows])) < UNDERFLOW
            if data.weights is not None:
                curved &= data.weights[rows] > 0
            return np.abs(margins[curved, 1:]).max(axis=0, initial=0)

        with one_blas_thread():
            return np.max(list(scan(data.features, work, size, stride)), axis=0)

    def _spans(self, size: int, stride: int, cost: float = 1.0) -> list[Span]:
        rows, width = self.data.features.matrix.shape
        threads = CORES if is_host(self.device) and (cost == 1 or width < WIDE) else 1
        return split_blocks(rows, size, (width + ROW_WORK) * cost, threads, stride)

    def _pass(self, program: Callable[[Span], Any], spans: list[Span], *, gram: bool = False) -> Any:
        def fetch(span: Span) -> Any:
            return jax.tree.map(await_briefly if len(spans) == 1 else np.asarray, program(span))

        in_turn = gram and self.data.features.width >= WIDE
        total = functools.reduce(kernels.merge, run_tasks(fetch, spans, self.device, in_turn=in_turn))
        if not np.isfinite(jax.tree.leaves(total)[0]).all():
            require_finite(self.data.features)
        return total


@functools.partial(jit_for_tasks, static_argnames=("size", "dtype"))
def _sums(blocks: Blocks, span: Span, point: Array, strength: Array, size: int, dtype: Any) -> Array:
    sums = over_blocks(functools.partial(kernels.loss_and_gradient, point), blocks, size, span, dtype)
    return jnp.hstack(kernels.with_penalty(sums, point, strength))


@functools.partial(jax.jit, static_argnames=("size", "dtype"))
def _hessian(blocks: Blocks, span: Span, point: Array, floor: Array, basis: Any, size: int, dtype: Any) -> Hessian:
    return over_blocks(lambda rows: kernels.hessian(point, rows, floor, basis), blocks, size, span, dtype)


@functools.partial(jax.jit, static_argnames=("kernel", "size"))
def _total(kernel: Callable[..., Any], blocks: Blocks, span: Span, point: Array, arguments: Any, size: int) -> Any:
    return over_blocks(lambda rows: kernel(point, rows, *arguments), blocks, size, span)

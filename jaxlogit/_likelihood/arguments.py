"""The arguments that all pure-layer functions share."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxlogit._memory import aligned_copy

LARGE_CELLS = 1 << 21  # from here, our copy of X takes a fraction of the time that JAX's would


class Rows(NamedTuple):
    """A design matrix with one target, weight and offset a row, all of one dtype."""

    X: Array
    target: Array
    weights: Array
    offset: Array


class PureFunction(Protocol):
    def __call__(
        self,
        beta: ArrayLike,
        X: ArrayLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Array: ...


def pure(formula: Callable[[Array, Rows], Array]) -> PureFunction:
    """Compile `formula(beta, rows)` behind the public signature, with the checks that a trace allows."""

    @jax.jit
    def compiled(beta: Array, X: Array, y: Array, weights: Array | None, offset: Array | None) -> Array:
        return formula(*as_rows(beta, X, y, weights, offset))

    def public(
        beta: ArrayLike,
        X: ArrayLike,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Array:
        return compiled(_as_array(beta, "beta"), *checked(X, y, weights, offset))

    # Not the annotations or `__wrapped__`: help() must show the public signature.
    functools.update_wrapper(public, formula, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
    del public.__dict__["__wrapped__"]
    return public


def checked(X: Any, y: Any, weights: Any, offset: Any) -> tuple[Any, Any, Any, Any]:
    X, y = _as_array(X, "X"), _as_array(y, "y")
    weights = None if weights is None else _as_array(weights, "weights")
    _refuse_visible_faults(y, weights)
    if isinstance(X, np.ndarray) and X.size >= LARGE_CELLS and jax.default_backend() == "cpu":
        X = aligned_copy(X, jax.dtypes.canonicalize_dtype(X.dtype))
    return X, y, weights, None if offset is None else _as_array(offset, "offset")


def _as_array(value: Any, name: str) -> Any:
    if isinstance(value, jax.Array):
        return value
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Drop or fill them first.")
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must be an array of real numbers, but has dtype {array.dtype}. "
            "Convert it, or use jl.fit, which takes data frames and any two labels."
        )
    return array


def _well_coded(y: Any) -> Any:
    """Which entries of a NumPy or JAX `y` fit its coding: -1/+1 if any is -1, otherwise [0, 1]."""
    signed = (y == -1).any()
    return (signed & (abs(y) == 1)) | (~signed & (y >= 0) & (y <= 1))


def _refuse_visible_faults(y: Any, weights: Any) -> None:
    if not isinstance(y, jax.core.Tracer):
        values = np.ravel(np.asarray(y))
        usual = not values.size or (values.min() >= 0 and values.max() <= 1)  # a quarter of the whole test's time
        if not (usual or (valid := _well_coded(values)).all()):
            row = valid.argmin()
            beside = " beside a -1" if (values == -1).any() else ""
            raise ValueError(
                f"y has {values[row]} at row {row}{beside}. Code it as 0/1 or as -1/+1, or give "
                "probabilities; jl.fit takes any two labels."
            )
    if not (weights is None or isinstance(weights, jax.core.Tracer)):
        values = np.ravel(np.asarray(weights))
        if not (values >= 0).all():
            row = (values >= 0).argmin()
            raise ValueError(f"weights has {values[row]} at row {row}. Give numbers that are 0 or more.")


def as_rows(beta: Array, X: Array, y: Array, weights: Array | None, offset: Array | None) -> tuple[Array, Rows]:
    if X.ndim == 1 and beta.shape == (1,):
        X = X[:, None]
    if X.ndim != 2 or beta.shape != X.shape[1:]:
        raise ValueError(
            f"beta has shape {beta.shape} and X has shape {X.shape}, but they must be (columns,) and "
            "(rows, columns). No intercept is added: pass one as offset=, or put a column of ones in X."
        )
    floats = [part.dtype for part in (beta, X) if jnp.issubdtype(part.dtype, jnp.floating)]
    dtype = max(floats or [jnp.result_type(float)], key=lambda kind: kind.itemsize)

    def per_row(values: Array | None, name: str, default: int = 0) -> Array:
        if values is None:
            return jnp.full(len(X), default, dtype)
        if values.shape not in [(), (len(X),), (len(X), 1)]:
            raise ValueError(f"{name} has shape {values.shape}, but X has {len(X)} rows. Give one value a row.")
        return jnp.broadcast_to(values.astype(dtype).ravel(), (len(X),))

    y, weights = per_row(y, "y"), per_row(weights, "weights", 1)
    # A trace cannot raise. NaN weights reach the value and every derivative; a NaN target would not.
    weights = weights * jnp.where(jnp.all(_well_coded(y) & (weights >= 0)), 1, jnp.nan).astype(dtype)
    target = jnp.where(y == -1, 0, y)
    return beta.astype(dtype), Rows(X.astype(dtype), target, weights, per_row(offset, "offset"))

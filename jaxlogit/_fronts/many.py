"""`fit_many`: a stack of fits at once."""

from typing import Any

import numpy as np

from jaxlogit._data.dataset import read_weights
from jaxlogit._data.features import Features, on_accelerator, read_features
from jaxlogit._data.labels import read_labels
from jaxlogit._data.options import flag, real_number
from jaxlogit._data.values import as_array, read_numbers, require_same_index
from jaxlogit._errors import CollinearityWarning, SeparationWarning, located, warn_caller
from jaxlogit._estimates.choose import require_fittable_width
from jaxlogit._estimates.many import Many
from jaxlogit._results import refusals
from jaxlogit._results.stacks import Fits
from jaxlogit._solvers.tiles import Tile
from jaxlogit._sweep.devices import choose_device, share
from jaxlogit._sweep.scans import require_finite


def fit_many(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    positive: Any = None,
    weights: Any = None,
    offset: Any = None,
    alpha: float = 0.0,
    progress: bool | None = None,
    device: Any = None,
) -> Fits:
    """Many fits at once, each as exact as `fit`'s and with its own `status`.

    `X` is (rows, columns) or (fits, rows, columns). `y`, `weights` and `offset` are (rows,) or (fits, rows).
    What has no axis of fits is shared. For fits of different lengths, pad with rows of weight 0.

    >>> jl.fit_many([0, 0, 0, 0, 1, 1, 1, 1], [[1, 0, 0, 0, 1, 1, 1, 0], [1, 1, 1, 1, 1, 1, 1, 1]])
    <2 fits of P(y = 1): 1 converged, 0 separated, 1 failed>
    """
    intercept, alpha, device = flag(intercept, "intercept"), real_number(alpha, "alpha", 0), choose_device(device, X)
    stack, features = _read_stack(X)
    features.require_params(intercept)
    require_fittable_width(features.width)
    rows, given = features.rows, {"y": y, "weights": weights, "offset": offset}
    lengths = {name: _length(value, name, rows) for name, value in given.items()}
    require_same_index(X=X, **{name: value for name, value in given.items() if lengths[name] is None})
    lengths = {"X": None if stack is None else len(stack)} | lengths
    stacked = {name: length for name, length in lengths.items() if length is not None}
    if len(set(stacked.values())) != 1 or not (count := max(stacked.values())):
        raise ValueError(
            f"X, y, weights and offset must agree on one or more fits, but their first axes give {stacked or 'none'}. "
            "Stack at least one of them; for a single fit, use fit."
        )

    def read(name: str, reader: Any) -> Any:
        value = given[name]
        if lengths[name] is None:
            return reader(value, rows)
        with located(f"Counting rows on through the fits, {rows:,} to each"):
            return reader((value if on_accelerator(value) else as_array(value, name)).reshape(-1), count * rows)

    target, classes = read("y", lambda value, size: read_labels(value, size, positive, None))
    weights, weighting = read("weights", lambda value, size: read_weights(value, size, sampled=False))
    offset = (
        np.zeros(rows) if offset is None else read("offset", lambda value, size: read_numbers(value, "offset", size))
    )
    axes = Tile(*(None if length is None else 0 for length in lengths.values()))
    vectors = zip((target, np.ones(rows) if weights is None else weights, offset), axes[1:], strict=True)
    parts = [share(features.matrix, device) if stack is None else stack]
    parts += [share(vector, device) if axis is None else vector.reshape(count, rows) for vector, axis in vectors]

    def tile(fits: np.ndarray) -> Tile:
        return Tile(*(part if axis is None else part[fits] for part, axis in zip(parts, axes, strict=True)))

    free = features.free(intercept)
    refusal = refusals.PENALISED if alpha else refusals.FRACTIONAL if weighting == "fractional" else None
    found = Many(count, tile, axes, features, free, alpha, device, with_errors=not refusal).solve(progress)
    shown = slice(1 - intercept, None)
    errors = refusal or found.errors[:, shown]
    result = Fits(list(features.names(intercept)), found.params[:, shown], found.status, classes, -found.losses, errors)
    _warn(result)
    return result


def _read_stack(X: Any) -> tuple[Any, Features]:
    """The stack of matrices, or None if X is shared; and the first."""
    stack = X if on_accelerator(X) or hasattr(X, "columns") or hasattr(X, "to_frame") else as_array(X, "X")
    if len(stack.shape) != 3:
        features = read_features(stack)
        features.require_rows()
        require_finite(features)
        return None, features
    if not stack.shape[0] * stack.shape[1]:
        raise ValueError(f"X has shape {stack.shape}, but needs at least one fit and one row.")
    if isinstance(stack, np.ndarray) and not (stack.dtype.kind in "biuf" and stack.dtype.isnative):
        stack = np.array([_in_fit(fit, read_features, one).matrix for fit, one in enumerate(stack)])
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(np.asarray(stack.sum(axis=(1, 2)))))
    for fit in suspects:
        _in_fit(fit, require_finite, read_features(stack[fit]))
    return stack, read_features(stack[0])


def _in_fit(fit: Any, work: Any, argument: Any) -> Any:
    with located(f"In fit {fit}"):
        return work(argument)


def _length(value: Any, name: str, rows: int) -> int | None:
    """The number of fits that a per-row argument is given for, or None if it is shared."""
    shape = value.shape if hasattr(value, "shape") else as_array(value, name).shape
    if len(shape) < 2 or (shape == (rows, 1) and rows > 1):
        return None
    if shape[1:] != (rows,):
        raise ValueError(f"{name} has shape {shape}, but must be ({rows},) or (fits, {rows}). Put the fits first.")
    return shape[0]


def _warn(result: Fits) -> None:
    count, collinear = len(result.status), (result.status == "converged") & np.isnan(result.params).any(axis=1)
    if result.separated:
        warn_caller(
            f"{result.separated:,} of {count:,} fits are separated, the first being fit "
            f"{np.argmax(result.status == 'separated')}. Their params with no finite estimate are ±inf or NaN. "
            "For finite ones, add a ridge (alpha > 0).",
            SeparationWarning,
        )
    if collinear.any():
        warn_caller(
            f"{collinear.sum():,} of {count:,} fits have a column that earlier ones determine, the first being fit "
            f"{collinear.argmax()}. Its coefficient is NaN.",
            CollinearityWarning,
        )

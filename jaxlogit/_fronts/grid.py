"""`likelihood_grid`: the log-likelihood over two coefficients, as a slice or a profile."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxlogit._data.dataset import Dataset, read_dataset
from jaxlogit._data.features import Features
from jaxlogit._data.options import flag, pick
from jaxlogit._data.values import read_numbers, require_same_index
from jaxlogit._estimates.choose import estimate_rows
from jaxlogit._inference.source import Source
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import Model
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device, choose_device, require_memory
from jaxlogit._sweep.plane import plane_losses
from jaxlogit._sweep.progress import progress_bar
from jaxlogit._sweep.scans import require_finite

PROFILE_POINTS, PROFILE_CELLS = 1024, 1 << 20  # solved together


class _Values(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    log_likelihood: np.ndarray


class Grid(_Values):
    """`log_likelihood[j, i]` is at `(first[i], second[j])`, so `plt.contour(*grid)` draws it."""

    names: tuple[str, str] = ("x0", "x1")
    axes: tuple[int, int] = (0, 1)  # the positions of the two in the model's params
    maximum: float | None = None  # over all params; None unless the grid can carry a confidence level

    __module__ = "jaxlogit"  # the name that pickles store


def likelihood_grid(
    X: Any,
    y: Any,
    first: Any,
    second: Any,
    *,
    at: Model | None = None,
    axes: tuple[int | str, int | str] = (0, 1),
    profile: bool = False,
    positive: Any = None,
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    progress: bool | None = None,
    device: Any = None,
) -> Grid:
    """The log-likelihood, without any penalty, at every pair of values of two coefficients.

    Args:
        first, second: the values that each of the two takes.
        at: a `Fit` or `Training` whose other params are held, which gives a slice.
            Without it, X has two columns and the model has no intercept.
        axes: which two params vary, by position in `at.params` or by name.
        profile: re-maximise the other params at each point. Only a profile gives confidence regions.

    The other arguments are as in `fit`.

    >>> grid = jl.likelihood_grid([[1, 0], [0, 1]], [1, 0], [-1, 0, 1], [0, 2])
    >>> grid.log_likelihood.round(3)
    array([[-2.006, -1.386, -1.006],
           [-3.44 , -2.82 , -2.44 ]])
    """
    if at is not None and not isinstance(at, Model):
        raise TypeError(f"at must be a Fit or a Training, but is a {type(at).__name__}. Pass what fit or train gave.")
    if at is not None and positive is not None:
        raise ValueError("positive has no meaning with at, whose positive class is used. Drop one of them.")
    device = choose_device(device, X)
    if at is not None:
        require_same_index(X=X, y=y, weights=weights, trials=trials)
        X, offset = at._read(X, offset)
    classes = None if at is None else at.classes
    data = read_dataset(X, y, weights=weights, trials=trials, offset=offset, positive=positive, classes=classes)
    data.require_weight()
    if at is None and data.features.width != 2:
        raise ValueError(
            f"X has {data.features.width} columns, but without at= it must have 2. To vary two params of a "
            "larger model, pass at=jl.fit(X, y) and choose them with axes=."
        )
    return _grid(data, at, None, first, second, axes, flag(profile, "profile"), device, progress)


def grid_of_fit(fit: Fit, first: Any, second: Any, axes: Any, profile: bool) -> Grid:
    """The same on the rows that `fit` holds."""
    with fit._reading("A likelihood grid") as source:
        solved = None if fit.alpha or fit.firth else source
        return _grid(source.data, fit, solved, first, second, axes, profile, source.estimate.objective.device, None)


def _grid(
    data: Dataset,
    at: Model | None,
    solved: Source | None,
    first: Any,
    second: Any,
    axes: Any,
    profile: bool,
    device: Device,
    progress: bool | None,
) -> Grid:
    first, second = read_numbers(first, "first").copy(), read_numbers(second, "second").copy()
    size = 2 * 8 * len(first) * len(second)
    require_memory(size, None, f"A {len(first):,} by {len(second):,} grid", "Pass fewer values.")
    intercept = at is not None and at.has_intercept
    names = data.features.names(intercept) if at is None else tuple(at.names)
    one, other = positions(axes, names)
    entries = np.array([one, other]) + (not intercept)
    if profile:
        solved = solved or Source.of(estimate_rows(data, intercept, device, progress))
    if profile and solved and len(names) > 2:
        losses = _profile_losses(solved, entries, first, second, progress)
    else:
        losses = plane_losses(_plane(data, at, entries), first, second, device, progress)
    grid = Grid(first, second, data.log_binomial - losses)
    grid.names, grid.axes = (names[one], names[other]), (one, other)
    if profile and solved and data.weighting == "counts":
        grid.maximum = float(data.log_binomial - solved.estimate.loss)
    return grid


def _profile_losses(
    source: Source, entries: np.ndarray, first: np.ndarray, second: np.ndarray, progress: bool | None
) -> np.ndarray:
    for entry in set(entries.tolist()) & source.estimate.collinear.keys():
        raise ValueError(
            f"axes has {source.data.features.names(True)[entry]!r}, which other columns determine, so it has no "
            "profile. Choose another param."
        )
    losses = np.empty(len(first) * len(second))
    batch = min(PROFILE_POINTS, PROFILE_CELLS // len(source.point))
    with source.reading(), progress_bar(progress, "profile", "passes") as advance:
        profile = source.profile(advance)
        pins = profile.pins(entries)
        for start in range(0, len(losses), batch):
            down, across = np.divmod(np.arange(start, min(start + batch, len(losses))), len(first))
            values = np.column_stack([first[across], second[down]])
            losses[start : start + batch] = profile.minima(np.tile(pins, (len(values), 1, 1)), values).losses
    return losses.reshape(len(second), len(first))


def _plane(data: Dataset, at: Model | None, entries: np.ndarray) -> Dataset:
    """The same likelihood as two columns, with all the held params folded into the offset."""
    features, offset = data.features, data.offset
    require_finite(features)
    if at is not None:
        held = np.r_[np.zeros(1 - at.has_intercept), at.finite_params]
        held[entries] = 0
        offset = Coordinates.unchanged(features.width).margins(features, held) + (0 if offset is None else offset)
    matrix = np.ones((features.rows, 2))
    for column, entry in enumerate(entries):
        if entry:
            matrix[:, column] = features.column(entry - 1)
    return replace(data, features=Features(matrix, None, [matrix.dtype]), offset=offset)


def positions(axes: Any, names: tuple[str, ...]) -> list[int]:
    found = pick(axes, names, "axes") if np.ndim(axes) == 1 else []
    if len(found) != 2 or found[0] == found[1]:
        raise ValueError(f"axes must be two different params, by position or name, but is {axes!r}.")
    return found

"""The `jaxlogit` command: make data, verify the gradient, fit, and compare with the truth."""

import argparse
import os
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np

from jaxlogit._errors import ConvergenceError
from jaxlogit._fronts.check import check_gradient
from jaxlogit._fronts.fit import fit
from jaxlogit._fronts.synthetic import make_data
from jaxlogit._results.fit import Fit
from jaxlogit._results.table import Summary
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._sweep.devices import choose_device
from jaxlogit.plot import contours
from jaxlogit.plot._canvas import require_matplotlib

Result = TypeVar("Result")

CHECKED_CELLS, CHECKED_ROWS = 1_000_000, 2000
ROWS_SHOWN = 12


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="jaxlogit",
        description="Make data, verify the gradient, fit a logistic regression, and compare with the truth.",
    )
    parser.add_argument("--rows", type=count, default=1_000_000, help="such as 5000 or 2e6 (default: 1e6)")
    parser.add_argument("--features", type=count, default=100, help="columns of X (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the data (default: 0)")
    parser.add_argument("--device", help="cpu, gpu or gpu:N (default: a GPU if JAX has one)")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="write the contours with the solver's path, as PNG, SVG or PDF"
    )
    options = parser.parse_args(arguments)
    if options.features > MOST_COLUMNS:
        parser.error(f"argument --features: must be at most {MOST_COLUMNS:,}")
    try:
        if options.plot is not None:
            _require_writable_figure(options.plot)
        return _run(options.rows, options.features, options.seed, options.device, options.plot)
    except (ValueError, ConvergenceError, ImportError, OSError) as error:
        print(f"jaxlogit: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("jaxlogit: interrupted", file=sys.stderr)
        return 130


def count(text: str) -> int:
    value = float(text.replace(",", ""))
    if not (value.is_integer() and value >= 1):
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, but is {text}")
    return int(value)


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return jax.block_until_ready(work()), time.perf_counter() - start


def _run(rows: int, features: int, seed: int, device_name: str | None, plot: Path | None) -> int:
    device = choose_device(device_name)
    (X, y, truth), generation = _timed(lambda: make_data(rows, features, seed=seed, device=device))
    print(
        f"Data: {rows:,} rows by {features:,} features, {X.dtype}, {X.nbytes / 1e6:,.1f} MB, on {device}",
        flush=True,
    )

    sample = min(rows, CHECKED_ROWS, CHECKED_CELLS // features)
    check = check_gradient(truth, X[:sample], y[:sample], intercept=True, device=device)
    if not check:
        print(check, file=sys.stderr)
        return 1
    print(
        f"Gradient check passed on {sample:,} rows: jax.grad, the hand-derived form and finite differences "
        f"agree to {check.max_error:.0e}\n",
        flush=True,
    )

    with warnings.catch_warnings(action="ignore"):  # the comparison prints the same notes
        _, first_fit = _timed(lambda: fit(X, y))
        result, warm_fit = _timed(lambda: fit(X, y))
    _, errors = _timed(lambda: result.std_errors)
    print(_comparison(result, np.asarray(truth, dtype=np.float64)), end="\n\n")
    print(f"generation       {generation:8.3f} s")
    print(f"compile          {max(first_fit - warm_fit, 0):8.3f} s  (a first fit less a second)")
    print(f"fit              {warm_fit:8.3f} s  ({result.history.step[-1]} steps)")
    print(f"standard errors  {errors:8.3f} s")
    if plot is not None:
        _, drawing = _timed(lambda: _write_plot(result, plot))
        print(f"plot             {drawing:8.3f} s  (written to {plot})")
    return 0


def _require_writable_figure(path: Path) -> None:
    """Fail now, not after the fit."""
    require_matplotlib()
    from matplotlib.backend_bases import FigureCanvasBase

    kinds = FigureCanvasBase.get_supported_filetypes()
    if not path.parent.is_dir():
        raise ValueError(f"--plot is in the folder {str(path.parent)!r}, which does not exist. Create it first.")
    if path.is_dir() or path.suffix[1:].lower() not in kinds:
        raise ValueError(f"--plot must name a file that ends in .png, .svg, .pdf or the like, but is {str(path)!r}.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"--plot is {str(path)!r}, which cannot be written. Choose another place.")


def _write_plot(result: Fit, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")  # without pyplot, so no display is needed
    contours(result, paths={"solver": result}, ax=figure.subplots())
    figure.savefig(path, dpi=150)


def _comparison(result: Fit, truth: np.ndarray) -> Summary:
    misses = (result.params - truth) / result.std_errors
    table = zip(result.names[:ROWS_SHOWN], truth, result.params, result.std_errors, misses, strict=False)
    rows = [[name, *(f"{value:.5f}" for value in values), f"{miss:+.2f}"] for name, *values, miss in table]
    notes = [f"... and {len(truth) - ROWS_SHOWN:,} more."] if len(truth) > ROWS_SHOWN else []
    if np.isfinite(misses).all():
        covered = np.count_nonzero(np.abs(misses) < 1.96)
        notes.append(f"The truth is inside {covered:,} of the {len(truth):,} 95% intervals.")
    heading = [f"Fit {result.status}, log-likelihood {result.log_likelihood:,.3f}"]
    return Summary(heading, ["", "truth", "estimate", "std error", "errors off"], rows, [*notes, *result._notes])

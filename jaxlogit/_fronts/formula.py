"""`fit_formula`: `fit` on the columns that a formula builds from a data frame."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jaxlogit._data.options import one_of
from jaxlogit._formulas.reading import read_formula
from jaxlogit._fronts.fit import fit
from jaxlogit._results.fit import Fit
from jaxlogit._solvers.curvature import MOST_COLUMNS
from jaxlogit._sweep.devices import require_memory

TOO_WIDE = "Look for an identifier or a quantity that is being treated as categories, or merge rare levels."


def fit_formula(
    formula: str,
    data: Any,
    *,
    missing: str = "raise",
    weights: Any = None,
    trials: Any = None,
    offset: Any = None,
    sampling_weights: Any = None,
    context: Mapping[str, Any] | None = None,
    **options: Any,
) -> Fit:
    """Fit a formula such as "ill ~ age * sex + bs(dose, df=4)". The fit predicts from frames of the same variables.

    A formula's terms run as Python, so never take one from an untrusted source.

    Args:
        formula: in formulaic's grammar. Text and categorical columns become contrasts with their first level.
        data: a pandas, polars or Arrow table, or a dictionary of columns.
        missing: "raise", or "drop" to leave out each row that lacks a value that the fit uses.
        weights, trials, offset, sampling_weights: as in `fit`, or the name of a column.
        context: the functions and constants that terms may use. By default, the caller's.
        options: `fit`'s others.

    >>> data = {"dose": ["low"] * 4 + ["top"] * 4, "ill": [True, False, False, False, True, True, True, False]}
    >>> jl.fit_formula("ill ~ dose", data)
    <Fit of P(ill = True), converged: intercept=-1.09861, dose[T.top]=2.19722>
    """
    if "intercept" in options:
        raise ValueError("intercept has no meaning with a formula. For a model without one, end the formula with - 1.")
    caller = sys._getframe(1)
    scope = ChainMap(dict(caller.f_locals), caller.f_globals) if context is None else context
    arguments = {"weights": weights, "trials": trials, "offset": offset, "sampling_weights": sampling_weights}
    rows = read_formula(formula, data, arguments, one_of(missing, "missing", ("raise", "drop")), scope, _require_room)
    options |= {name: rows.table.column(value, name) for name, value in arguments.items()}
    try:
        result = fit(rows.features, rows.y, intercept=rows.intercept, **options)
    except ValueError as error:
        if rows.table.kept is not None and " row " in str(error):
            error.add_note("Rows are counted after dropping those with missing values.")
        raise
    result._live("A formula").table = rows.table
    return replace(result, _formula=rows.formula, dropped_rows=len(rows.table.data) - result.rows)


def _require_room(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise ValueError(f"formula makes {columns:,} columns or more, but the limit is {MOST_COLUMNS:,}. {TOO_WIDE}")
    require_memory(20 * rows * columns, None, f"The formula's {rows:,} by {columns:,} design", TOO_WIDE)

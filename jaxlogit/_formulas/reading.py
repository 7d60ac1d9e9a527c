"""Evaluates a formula on the rows to be fitted, and remembers how."""

import copy
import math
import types
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from jaxlogit._data.features import Features
from jaxlogit._formulas.formula import Formula, as_features, evaluating, has_intercept, materialise
from jaxlogit._formulas.table import Table, complete_rows, read_frame, read_variable
from jaxlogit._formulas.terms import factors_of, names_in, parse, require_formulaic


class FormulaRows(NamedTuple):
    formula: Formula
    table: Table
    features: Features
    y: Any
    intercept: bool


def read_formula(
    text: Any,
    data: Any,
    arguments: dict[str, Any],
    missing: str,
    scope: Mapping[str, Any],
    require_room: Callable[[int, int], None],
) -> FormulaRows:
    """`arguments` are the per-row ones. `require_room(rows, columns)` refuses a design that is too large."""
    require_formulaic()
    import pandas as pd

    frame = read_frame(data, "data")
    named = [value for value in arguments.values() if isinstance(value, str)]
    response, terms = parse(text, [name for name in frame.columns if isinstance(name, str) and name not in named])
    factors = factors_of(terms)
    context = _context([response, *factors], frame, scope)
    left, right = (_variables(side, frame, context) for side in ([response], factors))
    table = complete_rows(frame, dict.fromkeys(left + right), arguments, missing)
    rows, in_c = len(frame) if table.kept is None else len(table.kept), names_in(factors).in_c
    if not rows:
        raise ValueError("data has no rows. Pass at least one.")
    read = {name: read_variable(table, name, in_c=name in in_c) for name in right}
    levels = {name: found for name, (_, found) in read.items()}
    values = {name: column for name, (column, _) in read.items()}
    table = replace(table, frame=pd.DataFrame(values, index=pd.RangeIndex(rows), copy=False))

    require_room(rows, sum(_least_columns(term, levels) for term in terms))
    built, evaluated = materialise(terms, table, {"C": _guarded_c(rows, require_room)} | context)
    spec = built.model_spec
    single = {name for name, dtype in frame.schema.items() if dtype == nw.Float32}
    rounded = [column for part in spec.structure if single & set(_names_of(part.term)) for column in part.columns]
    features = as_features(built, rounded)
    categories = {expr: state["categories"] for expr, (_, state) in spec.encoder_state.items() if "categories" in state}
    steps = [
        factor
        for factor in factors
        if factor.expr in categories or getattr(evaluated[factor.expr].values, "dtype", None) == np.bool_
    ]
    formula = Formula(
        text=text,
        response=response.expr,
        variables=levels,
        texts=[name for name in right if isinstance(values[name], pd.Categorical)],
        cut=[name for name in names_in(steps).values if name in levels and levels[name] is None],
        columns=features.columns or (),
        transforms=spec.transform_state,
        categories=categories,
        context={name: value for name, value in context.items() if not isinstance(value, types.ModuleType)},
        modules={name: value.__name__ for name, value in context.items() if isinstance(value, types.ModuleType)},
        offset=arguments["offset"] if isinstance(arguments["offset"], str) else None,
        entangled=[str(term) for term in terms if _entangled(term, built, table, context)],
    )
    table = replace(table, frame=pd.DataFrame(_detached(values, features), index=table.frame.index, copy=False))
    return FormulaRows(formula, table, features, _response(response, left, table, context), has_intercept(terms))


def _detached(values: dict[str, Any], features: Features) -> dict[str, Any]:
    """The variables, out of reach of the user's later edits. Most are a column of the design already."""
    built = dict(zip(features.columns or (), features.matrix.T, strict=True))

    def detach(name: str, column: Any) -> Any:
        same = name in built and column.dtype == np.float64 and np.array_equal(built[name], column)  # not so in 2:x
        return built[name] if same else column.copy()

    return {name: detach(name, column) for name, column in values.items()}


def _names_of(term: Any) -> list[str]:
    return names_in(factors_of([term])).values


def _context(factors: list[Any], frame: nw.DataFrame, scope: Mapping[str, Any]) -> dict[str, Any]:
    """What the expressions use from the caller. A notebook's `C = 1.0` must not hide formulaic's C()."""
    from formulaic.transforms import TRANSFORMS

    names = names_in(factor for factor in factors if factor.eval_method.value == "python")
    context = {name: scope[name] for name in names.functions if callable(scope.get(name))}
    if "offset" in names.functions and "offset" not in context:
        raise ValueError("formula has an offset() term. Remove it, and pass offset= with a column's name or values.")
    for name in names.values:
        if name in frame.columns or name not in scope or name in TRANSFORMS:
            continue
        value = scope[name]
        if hasattr(value, "__len__") and not isinstance(value, str | type) and np.shape(value)[:1] == (len(frame),):
            raise ValueError(f"formula uses {name!r}, which has a value for each row. Add it to data as a column.")
        context[name] = value if callable(value) or isinstance(value, types.ModuleType) else copy.deepcopy(value)
    return context


def _variables(factors: list[Any], frame: nw.DataFrame, context: dict[str, Any]) -> list[str]:
    """The names that must be columns. One that the data lacks stays, to be reported."""
    import builtins

    from formulaic.transforms import TRANSFORMS

    plain = {factor.expr for factor in factors if factor.eval_method.value == "lookup"}
    others = (context.keys() | TRANSFORMS.keys() | vars(builtins).keys()) - plain - set(frame.columns)
    return [name for name in names_in(factors).values if name not in others]


def _least_columns(term: Any, levels: dict[str, list[Any] | None]) -> int:
    coded = [factor.expr for factor in term.factors] + names_in(factors_of([term])).in_c
    return math.prod(max(len(levels.get(name) or ()) - 1, 1) for name in coded) if factors_of([term]) else 0


def _guarded_c(rows: int, require_room: Callable[[int, int], None]) -> Callable[..., Any]:
    import pandas as pd
    from formulaic.transforms import C

    def guarded(values: Any, *arguments: Any, **options: Any) -> Any:
        require_room(rows, pd.Series(values).nunique() - 1)
        return C(values, *arguments, **options)

    return guarded


def _entangled(term: Any, built: Any, table: Table, context: dict[str, Any]) -> bool:
    """Whether an extreme row, built alone, differs from what it was among the others, as with `x - x.mean()`."""
    names = names_in(factors_of([term]))
    if names.by_row and not context.keys() & set(names.functions):
        return False
    part, frame = built.model_spec.subset([term]), table.frame
    columns = [frame[name] for name in names.values if name in frame]
    for row in {int(end) for column in columns for end in (column.argmin(), column.argmax())}:
        alone = replace(table, kept=None, frame=frame.iloc[[row]].reset_index(drop=True))
        try:
            cells = materialise(part, alone, context)[0].to_numpy(np.float64)
        except (ValueError, TypeError):
            return True
        if not np.allclose(cells, built.iloc[[row]][list(part.column_names)].to_numpy(np.float64), 1e-10, 0):
            return True
    return False


def _response(factor: Any, variables: list[str], table: Table, context: dict[str, Any]) -> Any:
    import pandas as pd
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.stateful_transforms import stateful_eval

    if factor.eval_method.value == "lookup":
        return table.column(factor.expr, "The formula")
    columns = {name: pd.Series(read_variable(table, name, in_c=True)[0]) for name in variables}
    try:
        with evaluating():
            values = stateful_eval(factor.expr, TRANSFORMS | context | columns, None, None, None)
    except (TypeError, NameError, AttributeError) as error:
        raise ValueError(f"formula's response {factor.expr} could not be evaluated on the data: {error}") from error
    return getattr(values, "__wrapped__", values)

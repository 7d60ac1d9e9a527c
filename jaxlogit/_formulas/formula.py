"""A formula's right-hand side, with all that it learnt from the fitted rows, as plain data."""

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from jaxlogit._data.features import Features
from jaxlogit._formulas.table import Table, complete_rows, read_frame, read_known_variable
from jaxlogit._formulas.terms import factors_of, names_in, parse, require_formulaic
from jaxlogit._memory import side_by_side


@dataclass(frozen=True)
class Formula:
    text: str
    response: str
    variables: dict[str, list[Any] | None]  # each one's levels, or None for a quantity
    texts: list[str]  # the variables that hold text or a categorical type
    cut: list[str]  # the quantities that some factor turns into categories
    columns: tuple[str, ...]  # without the intercept
    transforms: dict[str, Any]  # formulaic's state for each call, such as a spline's knots
    categories: dict[str, list[Any]]  # of each categorical factor
    context: dict[str, Any]  # the caller's constants and functions that it uses
    modules: dict[str, str]
    offset: str | None  # the column that the offset came from
    entangled: list[str]  # the terms whose value in a row depends on other rows

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @functools.cached_property
    def _spec(self) -> Any:
        from formulaic import ModelSpec
        from formulaic.parser.types import Factor

        coded = {expr: (Factor.Kind.CATEGORICAL, {"categories": levels}) for expr, levels in self.categories.items()}
        terms = parse(self.text, list(self.variables))[1]
        return ModelSpec(formula=terms, transform_state=dict(self.transforms), encoder_state=coded)

    def _build(self, spec: Any, frame: Any) -> Any:
        if self.entangled:
            raise ValueError(
                f"The term {self.entangled[0]!r} depends on other rows, so it would mean something else on any but "
                "the fitted data. Use center(), scale() or a fixed number in it, or make it a column, and fit again."
            )
        modules = {alias: importlib.import_module(name) for alias, name in self.modules.items()}
        return materialise(spec, Table(frame, None, frame), self.context | modules)[0]

    def read(self, data: Any, offset: Any) -> tuple[Features, Any]:
        """The design for new rows, and their offset: as given, or else from the column that the fit used."""
        require_formulaic()
        import pandas as pd

        table = complete_rows(read_frame(data, "X"), self.variables, {}, "refuse")
        if offset is None and self.offset in table.data.columns:
            offset = self.offset
        known = {
            name: read_known_variable(table, name, levels, name in self.texts)
            for name, levels in self.variables.items()
        }
        built = self._build(self._spec, pd.DataFrame(known, index=pd.RangeIndex(len(table.data)), copy=False))
        features = as_features(built)
        if features.columns != self.columns:
            raise ValueError(f"The formula gives the columns {features.columns} here, but gave {self.columns}. Refit.")
        return features, table.column(offset, "offset")

    def terms_of(self, variable: str, sample: Any) -> tuple[np.ndarray, Callable[[Any], np.ndarray]]:
        """The columns that `variable` enters, and how to build just those from a frame like `sample`."""
        whole = self._build(self._spec, sample.iloc[:1]).model_spec
        part = whole.subset([term for term in whole.terms if variable in names_in(factors_of([term])).values])
        columns = np.array([self.columns.index(name) for name in part.column_names], dtype=int)
        return columns, lambda frame: as_features(self._build(part, frame.reset_index(drop=True))).matrix


def materialise(spec: Any, table: Table, context: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """formulaic's model matrix of `table.frame`, and its evaluated factors."""
    from formulaic.materializers import PandasMaterializer
    from formulaic.utils.null_handling import find_nulls

    materializer = PandasMaterializer(table.frame, context=context)
    multiply = PandasMaterializer(table.frame)._get_columns_for_term  # its own method would make a reference cycle

    def columns_for_term(factors: Any, spec: Any, scale: float = 1) -> dict[str, Any]:
        """formulaic would copy a lone factor twice, which takes as long as the fit."""
        lone = {name: np.asarray(values) for name, values in factors[0].items()} if len(factors) == 1 else {}
        if lone and scale == 1 and all(values.dtype.kind in "biuf" for values in lone.values()):
            return lone
        return multiply(factors, spec=spec, scale=scale)

    materializer._get_columns_for_term = columns_for_term
    with evaluating():
        built = materializer.get_model_matrix(spec, na_action="ignore", output="pandas")
    for expr, factor in materializer.factor_cache.items():
        if expr not in table.frame and (nulls := find_nulls(factor.values)):
            raise ValueError(
                f"The formula's {expr} is missing or undefined at row {table.row(min(nulls))} (counting from 0). "
                "Drop that row, or change the term."
            )
    return built, materializer.factor_cache


@contextlib.contextmanager
def evaluating() -> Iterator[None]:
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        # formulaic would code an unknown level as the baseline, and only warn.
        with warnings.catch_warnings(action="error", category=DataMismatchWarning), np.errstate(all="ignore"):
            yield
    except DataMismatchWarning as warning:
        levels = str(warning).partition("): ")[2].partition(". They")[0]
        raise ValueError(
            f"The data has the levels {levels}, which the formula does not know. Drop or recode them."
        ) from None
    except FormulaicError as error:
        raise ValueError(f"formula could not be evaluated on the data. {error}") from error
    except TypeError as error:
        raise TypeError(
            f"formula could not be evaluated. For a term that gives text, write C(term). {error}"
        ) from error


def has_intercept(terms: Any) -> bool:
    return any(not factors_of([term]) for term in terms)


def as_features(built: Any, single: Any = ()) -> Features:
    """A model matrix without its intercept. `single` names the columns that derive from float32."""
    names = built.model_spec.column_names
    if len(set(names)) < len(names):
        raise ValueError(
            f"The formula gives two columns the name {max(names, key=names.count)!r}. Rename the variable."
        )
    names = names[has_intercept(built.model_spec.terms) :]
    vectors = [built[name].to_numpy() for name in names]
    for name, values in zip(names, vectors, strict=True):
        if values.dtype.kind not in "biuf":
            raise TypeError(
                f"The formula's {name} gives values such as {values[0]!r}. For categories, write C({name})."
            )
    dtypes = [np.dtype(np.float32 if name in single else np.float64) for name in names]
    return Features(side_by_side(vectors, len(built)), names, dtypes)

"""What every trained model has: named coefficients, a history and predictions."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxlogit._data.features import Features, read_features
from jaxlogit._data.labels import Classes
from jaxlogit._data.values import read_numbers, require_same_index
from jaxlogit._formulas.formula import Formula
from jaxlogit._likelihood.by_hand import probabilities
from jaxlogit._results.named import Named
from jaxlogit._results.state import current, stamped
from jaxlogit._sweep.scans import linear_predictor


class History(NamedTuple):
    """Points on an optimizer's path: `params[i]` after `step[i]` steps, and the mean loss plus ridge there."""

    step: np.ndarray
    loss: np.ndarray
    params: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Model(Named):
    params: np.ndarray
    finite_params: np.ndarray
    classes: Classes
    history: History
    has_intercept: bool
    has_offset: bool
    columns: tuple[str, ...] | None  # of the data frame it was trained on
    _formula: Formula | None

    def __post_init__(self) -> None:
        # Predictions and errors rest on these, so an edit in place must not go unnoticed.
        self.params.flags.writeable = self.finite_params.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return stamped(plain | {"history": self.history._asdict(), "_formula": self._formula and self._formula.state()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(current(state), history=History(**state["history"]))
        vars(self)["_formula"] = state["_formula"] and Formula(**state["_formula"])
        self.__post_init__()

    @property
    def formula(self) -> str | None:
        return None if self._formula is None else self._formula.text

    @property
    def variables(self) -> tuple[str, ...] | None:
        """The columns that prediction reads from a data frame: `columns`, or those that the formula uses."""
        return self.columns if self._formula is None else tuple(self._formula.variables)

    @property
    def intercept(self) -> float:
        """0 for a model without one."""
        return float(self.params[0]) if self.has_intercept else 0.0

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """Each row's log-odds of the positive class. A data frame's columns are matched by name."""
        return self._margins(*self._read(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """Each row's probability of the positive class."""
        margin = self.decision_function(X, offset)
        if isinstance(margin, np.ndarray):
            return probabilities(margin, out=margin)
        with jax.enable_x64(True):
            return jax.nn.sigmoid(margin)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's more probable label; the negative one at exactly even odds."""
        margin, labels = self.decision_function(X, offset), np.array(self.classes)
        if isinstance(margin, np.ndarray) or labels.dtype.kind not in "biuf":
            return labels[(np.asarray(margin) > 0).astype(np.intp)]
        return jax.numpy.where(margin > 0, labels[1], labels[0])

    def _read(self, X: Any, offset: Any) -> tuple[Features, Any]:
        """The model's columns for new rows, and their offset."""
        if self._formula is None or isinstance(X, Features):
            features = read_features(X, self.columns)
            require_same_index(X=X, offset=offset)
        else:
            features, offset = self._formula.read(X, offset)
        require_matching(self, features, offset)
        return features, offset

    def _margins(self, features: Features, offset: Any) -> Any:
        shift = self.finite_params[0] if self.has_intercept else 0.0
        if offset is not None:
            shift = shift + read_numbers(offset, "offset", features.rows)
        return linear_predictor(features, self.finite_params[int(self.has_intercept) :], shift)

    def _headline(self) -> str:
        return f"P({'y' if self._formula is None else self._formula.response} = {self.classes[1]!r})"

    def _shown_params(self, most: int = 6) -> str:
        pairs = [f"{name}={value:.6g}" for name, value in zip(self.names, self.params[:most], strict=False)]
        return ", ".join(pairs) + (f", and {len(self.params) - most} more" if len(self.params) > most else "")


def require_matching(model: Model, features: Features, offset: Any) -> None:
    """Refuse rows that lack something the model was trained with."""
    features.require_width(len(model.coef))
    if model.has_offset and offset is None:
        raise ValueError(
            "The model was trained with an offset, so it needs one here. Pass offset=, or offset=0 for none."
        )


class Training(Model):
    """Where `train` stopped. It predicts as a `Fit` does, but claims no optimum and has no errors."""

    __module__ = "jaxlogit"  # the name that pickles store

    def __repr__(self) -> str:
        return f"<Training of {self._headline()} after {self.history.step[-1]:,} steps: {self._shown_params()}>"

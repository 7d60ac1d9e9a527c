"""Checks for the arguments that several plots take."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxlogit._data.options import whole_number
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import Model


def require_model(value: Any, name: str) -> None:
    if not isinstance(value, Model):
        raise TypeError(
            f"{name} must be a Fit or a Training, but is a {type(value).__name__}. Pass what fit or train gave."
        )


def labelled(runs: Any) -> dict[str, Any]:
    """One run, a list of runs or a dictionary of them, as a dictionary from label to run."""
    if isinstance(runs, Mapping):
        return {str(label): run for label, run in runs.items()}
    if isinstance(runs, list | tuple) and all(isinstance(run, Model) or np.ndim(run) == 2 for run in runs):
        return {f"{_kind(run)} {number}": run for number, run in enumerate(runs, 1)}
    return {_kind(runs): runs}


def _kind(run: Any) -> str:
    return "fit" if isinstance(run, Fit) else "run"


def sample(rows: np.ndarray, most: int, seed: Any) -> np.ndarray:
    """Up to `most` of `rows`, in order."""
    generator = np.random.default_rng(whole_number(seed, "seed", 0))
    return rows if len(rows) <= most else np.sort(generator.choice(rows, most, replace=False))


def outcome(model: Model, code: int = 1) -> str:
    """A class in words, such as "y = case", or "y = 1" for the float 1.0."""
    response, label = "y" if model._formula is None else model._formula.response, model.classes[code]
    return f"{response} = {str(label).removesuffix('.0') if isinstance(label, float) else label}"


def is_separated(model: Model) -> bool:
    return isinstance(model, Fit) and model.status == "separated"

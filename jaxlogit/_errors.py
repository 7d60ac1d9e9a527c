"""The warnings and the error that say a number is not an estimate."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np


class SeparationWarning(UserWarning):
    """Some columns predict some rows perfectly, so their coefficients have no finite estimate."""


class CollinearityWarning(UserWarning):
    """A column is determined by earlier ones, so its coefficient has no estimate."""


class ConvergenceError(RuntimeError):
    """A solver or optimizer failed. `params` holds its last iterate, which is not an estimate."""

    def __init__(self, message: str, params: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.params = params


@contextlib.contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the message of an error about bad input."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{place}: {error}") from None


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the first line outside the package, so that each of the user's calls is reported."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("jaxlogit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

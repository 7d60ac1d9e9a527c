"""The warnings and the error that say a number is not an estimate."""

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

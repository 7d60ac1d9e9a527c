"""What every result with named params has."""

import numpy as np

from jaxlogit._data.features import param_names


class Named:
    """`params` has the intercept, if there is one, first along its last axis."""

    params: np.ndarray
    has_intercept: bool
    columns: tuple[str, ...] | None

    @property
    def names(self) -> list[str]:
        """A name for each param: a data frame's columns, or x0, x1 and so on."""
        return list(param_names(self.columns, self.coef.shape[-1], self.has_intercept))

    @property
    def coef(self) -> np.ndarray:
        """`params` without the intercept."""
        return self.params[..., int(self.has_intercept) :]

"""The result of `check_gradient`."""

from dataclasses import dataclass

import numpy as np

from jaxlogit._results.table import Summary

ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class GradientCheck:
    """True if every gradient agrees with autodiff, in every coordinate and at every point, to within rounding.

    `points` has a row for each point checked, `beta` first. `autodiff`, and each method's entry in
    `gradients` and `tolerances`, have the same shape.
    """

    names: list[str]
    points: np.ndarray
    autodiff: np.ndarray
    gradients: dict[str, np.ndarray]
    tolerances: dict[str, np.ndarray]

    def _differences(self) -> np.ndarray:
        """By method, point and coordinate. A gradient that is not finite is infinitely wrong."""
        differences = np.abs(np.array(list(self.gradients.values())) - self.autodiff)
        return np.where(np.isnan(differences), np.inf, differences)

    def _excess(self) -> np.ndarray:
        return _ratio(self._differences(), np.array(list(self.tolerances.values())))

    def _errors(self) -> np.ndarray:
        return _ratio(self._differences(), np.abs(self.autodiff).max(axis=0))

    def _badness(self) -> np.ndarray:
        """The errors, but only those beyond their tolerance if there are any."""
        return self._errors() if self.passed else np.where(self._excess() > 1, self._errors(), 0)

    @property
    def passed(self) -> bool:
        return bool(self._excess().max() <= 1)

    @property
    def max_error(self) -> float:
        """The largest difference from autodiff, as a share of that coordinate's largest gradient."""
        return float(self._errors().max())

    @property
    def worst(self) -> str:
        """The name of the coordinate that fails by most or, in a pass, has the largest error."""
        return self.names[self._badness().max(axis=(0, 1)).argmax()]

    def __bool__(self) -> bool:
        return self.passed

    def _summary(self) -> Summary:
        badness, errors, excess = self._badness(), self._errors(), self._excess()
        method, point, _ = np.unravel_index(badness.argmax(), badness.shape)
        where = "beta" if point == 0 else f"seeded point {point}"
        heading = [
            f"Gradient check {'passed' if self.passed else 'FAILED'}: worst is {self.worst!r}, "
            f"{list(self.gradients)[method]}, with relative error {badness.max():.2g}",
            f"{len(self.names)} coordinates were checked at beta and {len(self.points) - 1} seeded points. At {where}:",
        ]
        shown = np.sort(np.argsort(-badness[method, point], kind="stable")[:ROWS_SHOWN])
        rows = [
            [
                self.names[at],
                *(f"{values[point, at]:.8g}" for values in [self.autodiff, *self.gradients.values()]),
                f"{errors[:, point, at].max():.1e}",
                "ok" if excess[:, point, at].max() <= 1 else "WRONG",
            ]
            for at in shown
        ]
        notes = [f"These are the worst {ROWS_SHOWN}."] if len(self.names) > ROWS_SHOWN else []
        return Summary(heading, ["", "autodiff", *self.gradients, "error", ""], rows, notes)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(numerator == 0, 0, numerator / denominator)

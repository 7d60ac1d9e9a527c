"""Plots of data, likelihoods, optimizers and estimates. Each takes `ax=` and returns the axes.

They need matplotlib, from the `plot` extra, which is imported at the first call.
"""

from jaxlogit.plot._boundary import decision_boundary
from jaxlogit.plot._calibration import calibration
from jaxlogit.plot._coefficients import coefficients
from jaxlogit.plot._contours import contours
from jaxlogit.plot._gradient_check import gradient_check
from jaxlogit.plot._history import history
from jaxlogit.plot._path import cross_validation, path
from jaxlogit.plot._sigmoid import sigmoid

__all__ = [
    "calibration",
    "coefficients",
    "contours",
    "cross_validation",
    "decision_boundary",
    "gradient_check",
    "history",
    "path",
    "sigmoid",
]

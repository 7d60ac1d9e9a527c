"""Fast, exact logistic regression on JAX."""

from jaxlogit._errors import CollinearityWarning, ConvergenceError, SeparationWarning
from jaxlogit._fronts.fit import fit
from jaxlogit._likelihood.autodiff import gradient, hessian, log_likelihood, nll
from jaxlogit._likelihood.by_hand import analytic_gradient, analytic_hessian
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import History, Training
from jaxlogit._results.table import Summary

__version__ = "0.1.0"

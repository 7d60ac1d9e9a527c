"""Fast, exact logistic regression on JAX."""

from jaxlogit import plot
from jaxlogit._errors import CollinearityWarning, ConvergenceError, SeparationWarning
from jaxlogit._fronts.check import check_gradient
from jaxlogit._fronts.fit import fit, fit_stream
from jaxlogit._fronts.formula import fit_formula
from jaxlogit._fronts.grid import Grid, likelihood_grid
from jaxlogit._fronts.many import fit_many
from jaxlogit._fronts.multinomial import fit_multinomial
from jaxlogit._fronts.path import fit_path
from jaxlogit._fronts.solve import solve
from jaxlogit._fronts.synthetic import make_data
from jaxlogit._fronts.train import train
from jaxlogit._likelihood.autodiff import gradient, hessian, log_likelihood, nll
from jaxlogit._likelihood.by_hand import analytic_gradient, analytic_hessian
from jaxlogit._results.fit import Fit
from jaxlogit._results.gradient_check import GradientCheck
from jaxlogit._results.model import Training
from jaxlogit._results.multinomial import MultinomialFit
from jaxlogit._results.path import Path
from jaxlogit._results.stacks import Bootstrap, Fits
from jaxlogit._solvers.traced import Solution

__version__ = "0.1.0"

__all__ = [
    "Bootstrap",
    "CollinearityWarning",
    "ConvergenceError",
    "Fit",
    "Fits",
    "GradientCheck",
    "Grid",
    "MultinomialFit",
    "Path",
    "SeparationWarning",
    "Solution",
    "Training",
    "analytic_gradient",
    "analytic_hessian",
    "check_gradient",
    "fit",
    "fit_formula",
    "fit_many",
    "fit_multinomial",
    "fit_path",
    "fit_stream",
    "gradient",
    "hessian",
    "likelihood_grid",
    "log_likelihood",
    "make_data",
    "nll",
    "plot",
    "solve",
    "train",
]


def __getattr__(name: str) -> object:
    """`jl.sklearn` is imported on first use, since scikit-learn is an extra."""
    if name == "sklearn":
        import importlib.util

        if not importlib.util.find_spec("sklearn"):
            raise ImportError("jl.sklearn needs scikit-learn, which the `sklearn` extra installs.")
        return importlib.import_module("jaxlogit.sklearn")
    raise AttributeError(f"module 'jaxlogit' has no attribute {name!r}")

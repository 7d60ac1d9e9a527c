"""Time each plot on a million rows, from the call to a rendered PNG: python bench/plots.py"""

from timing import print_header, report, timed, warm_seconds  # isort: skip

import io

import optax
from matplotlib.figure import Figure

import jaxlogit as jl

ROWS, WIDTH = 1_000_000, 20


def plots(X, y, truth):
    fit, run = jl.fit(X, y), jl.train(X, y, optax.adam(0.05), steps=1000, batch_size=256)
    fit.summary()  # the standard errors are the fit's cost, not a plot's
    return {
        "decision_boundary": lambda ax: jl.plot.decision_boundary(fit, X, y, ax=ax),
        "sigmoid": lambda ax: jl.plot.sigmoid(fit, X, y, ax=ax),
        "calibration": lambda ax: jl.plot.calibration(fit, X, y, ax=ax),
        "coefficients": lambda ax: jl.plot.coefficients(fit, ax=ax),
        "history": lambda ax: jl.plot.history([fit, run], ax=ax),
        "gradient_check": lambda ax: jl.plot.gradient_check(truth, X, y, intercept=True, progress=False, ax=ax),
        "contours of a profile": lambda ax: jl.plot.contours(fit, ax=ax),
        "contours of a profile, with a path from zero": lambda ax: jl.plot.contours(fit, paths=run, ax=ax),
        "contours of a slice, with a path from zero": lambda ax: jl.plot.contours(fit, paths=run, profile=False, ax=ax),
    }


def clock(draw):
    def work():
        figure = Figure(layout="constrained")
        draw(figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    return timed(work)[1], warm_seconds(work)


if __name__ == "__main__":
    print_header()
    for name, draw in plots(*jl.make_data(ROWS, WIDTH)).items():
        report(f"plot.{name}", *clock(draw))

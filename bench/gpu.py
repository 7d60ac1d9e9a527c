"""Check a GPU's answers against the CPU's, and time it beside its peers and its bandwidth.

    python bench/gpu.py                              # 20,000,000 × 100 on the GPU, in under 8 minutes
    python bench/gpu.py --device cpu --rows 100000   # a rehearsal

It runs from a clone, with jax, optax, NumPy, SciPy, scikit-learn, narwhals, tqdm and PyTorch.
"""

from timing import print_header, print_row, timed, warm_seconds  # isort: skip

import argparse
import os
import sys
import time
import warnings
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch shares the card
os.environ["SCIPY_ARRAY_API"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import jax
import jax.numpy as jnp
import numpy as np
import optax
import sklearn
import torch
from sklearn.linear_model import LogisticRegression

import jaxlogit as jl

COLUMNS, GOAL, PEER_SECONDS = 100, 1e-3, 15
MESSY = {"correlation": 0.9, "scale": np.geomspace(0.1, 10, COLUMNS)}


def clock(work):
    def finished():
        return jax.block_until_ready(work())

    result, first = timed(finished)
    return result, first, warm_seconds(finished)


def check_answers(device):
    X, y, _ = jl.make_data(200_000, COLUMNS, dtype=np.float32, **MESSY)
    adam, values, stacks = optax.adam(0.01), np.linspace(-1, 1, 9), (X[:, :5].reshape(200, -1, 5), y.reshape(200, -1))

    def answers(device):
        rows = jax.device_put((X, y), device)
        fit = jl.fit(*rows)
        grid = jl.likelihood_grid(*rows, values, values, at=fit)
        return {
            "fit": fit.params / fit.std_errors,
            "errors": fit.std_errors,
            "train": jl.train(*rows, adam, steps=20).params,
            "grid": grid.log_likelihood,
            "fit_many": jl.fit_many(*stacks, device=device).params,
        }

    there, here = answers(device), answers(jax.devices("cpu")[0])
    for name in here:
        np.testing.assert_allclose(there[name], here[name], 1e-5, 2e-4 if name == "fit" else 1e-7, err_msg=name)
    print(f"On {device.device_kind}, these agree with the CPU: {', '.join(here)}.\n")


def optax_steps(X, y):
    optimizer = optax.lbfgs()

    @jax.jit
    def step(params, state, X, y):
        def loss(params):
            margins = params[0] + jnp.matmul(X, params[1:], precision="highest")
            return optax.sigmoid_binary_cross_entropy(margins, y).mean()

        value, grad = optax.value_and_grad_from_state(loss)(params, state=state)
        updates, state = optimizer.update(grad, state, params, value=value, grad=grad, value_fn=loss)
        return optax.apply_updates(params, updates), state

    params = jax.device_put(jnp.zeros(COLUMNS + 1), X.device)
    state = optimizer.init(params)
    step(*step(params, state, X, y), X, y)  # compiles
    while True:
        (params, state), seconds = timed(lambda now=(params, state): jax.block_until_ready(step(*now, X, y)))
        yield np.asarray(params), seconds


def torch_steps(X, y):
    X, y = torch.from_dlpack(X), torch.from_dlpack(y)
    params = torch.zeros(COLUMNS + 1, device=X.device, requires_grad=True)
    tight = {"tolerance_grad": 0, "tolerance_change": 0}
    optimizer = torch.optim.LBFGS([params], max_iter=5, max_eval=50, line_search_fn="strong_wolfe", **tight)

    def loss():
        optimizer.zero_grad()
        value = torch.nn.functional.binary_cross_entropy_with_logits(params[0] + X @ params[1:], y)
        value.backward()
        return value

    def step():
        optimizer.step(loss)
        return params.detach().cpu().numpy().copy()

    loss()  # loads its kernels
    while True:
        yield timed(step)


def sklearn_steps(X, y):
    """Each try starts afresh with twice the iterations, and only the difference in time is counted."""
    X, y, spent = torch.from_dlpack(X), torch.from_dlpack(y), 0.0

    def attempt(iterations):
        with sklearn.config_context(array_api_dispatch=True), warnings.catch_warnings(action="ignore"):
            model = LogisticRegression(C=np.inf, tol=0, max_iter=iterations).fit(X, y)
        return np.r_[model.intercept_.cpu().numpy(), model.coef_[0].cpu().numpy()]

    attempt(1)
    for power in range(2, 11):
        params, seconds = timed(lambda power=power: attempt(2**power))
        yield params, seconds - spent
        spent = seconds


def race(steps, X, y, fit, standardise):
    """The time to come within GOAL standard errors or, if that is never, to come as near as it does."""
    inverse, centre, spread, total = np.linalg.inv(fit.covariance), 0.0, 1.0, 0.0
    if standardise:
        scaler = jax.jit(lambda X: ((X - X.mean(axis=0)) / X.std(axis=0), X.mean(axis=0), X.std(axis=0)))
        jax.block_until_ready(scaler(X))
        (X, centre, spread), total = timed(lambda: jax.block_until_ready(scaler(X)))
    began, best = time.perf_counter(), (np.inf, np.inf)
    for params, seconds in steps(X, y):
        slopes = params[1:].astype(float) / np.asarray(spread)
        gap, total = np.r_[params[0] - np.sum(slopes * np.asarray(centre)), slopes] - fit.params, total + seconds
        if (distance := np.sqrt(gap @ inverse @ gap)) < 0.9 * best[0]:
            best = distance, total
        if best[0] < GOAL or time.perf_counter() - began > PEER_SECONDS:
            break
    return best


def main(device, rows):
    check_answers(device)
    print_header("work", "first call, s", "warm, s", "reads of X")
    (X, y, _), *made = clock(lambda: jl.make_data(rows, COLUMNS, dtype=np.float32, device=device, **MESSY))
    total = jax.jit(jnp.sum)
    read = clock(lambda: total(X))[2]
    print_row(f"one read of {rows:,} × {COLUMNS}, at {X.nbytes / read / 1e9:,.0f} GB/s", "", read, "1")
    print_row("make_data", *made, made[1] / read)
    fit, first, ours = clock(lambda: jl.fit(X, y))
    print_row("fit", first, ours, ours / read)
    _, first, warm = clock(lambda: jl.fit(X, y).std_errors)
    print_row("fit and errors", first, warm, warm / read)
    adam = optax.adam(0.01)
    _, first, warm = clock(lambda: jl.train(X, y, adam, steps=50).params)
    print_row("a full-batch train step, of 50", first / 50, warm / 50, warm / 50 / read)
    values, few = np.linspace(-1, 1, 100), (X[: rows // 20, :2], y[: rows // 20])
    print_row(
        f"a 100 × 100 grid on {rows // 20:,} rows", *clock(lambda: jl.likelihood_grid(*few, values, values))[1:], ""
    )
    fits = min(rows // 1000, 10_000)
    stacks = X[: 1000 * fits, :10].reshape(fits, 1000, 10), y[: 1000 * fits].reshape(fits, 1000)
    print_row(f"fit_many, {fits:,} of 1,000 × 10", *clock(lambda: jl.fit_many(*stacks).params)[1:], "")

    print()
    print_header("peer, in float32", "nearest approach, in errors", "time to it, s", "lead")
    for name, steps in {
        "optax.lbfgs": optax_steps,
        "PyTorch L-BFGS": torch_steps,
        "scikit-learn": sklearn_steps,
    }.items():
        for standardise in (False, True):
            distance, seconds = race(steps, X, y, fit, standardise)
            lead = f"{'' if distance < GOAL else 'over '}{seconds / ours:.1f}×"
            print_row(name + ", standardised" * standardise, float(distance), seconds, lead)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--rows", type=int, default=20_000_000)
    options = parser.parse_args()
    main(jax.devices(options.device)[0], options.rows)

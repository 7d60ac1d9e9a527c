"""The code paths for a GPU: on a real one where JAX has it, and on the CPU posing as one."""

import sys

import jax
import numpy as np
import optax
import pytest
from references import newton, simulate

import jaxlogit as jl
from jaxlogit._data.dataset import read_dataset
from jaxlogit._sweep import by_blocks
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import computing_on


@pytest.fixture(params=["posing", pytest.param("real", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param == "real":
        return jax.devices("gpu")[0]
    poses = {"is_host": lambda device: False, "on_accelerator": lambda value: isinstance(value, jax.Array)}
    for name, module in list(sys.modules.items()):
        for function, pose in poses.items():
            if name.startswith("jaxlogit.") and hasattr(module, function):
                monkeypatch.setattr(module, function, pose)
    return jax.devices("cpu")[0]


@pytest.mark.parametrize("rows", [300, 100_001])
@pytest.mark.parametrize("resident", [True, False])
def test_fit_and_predict(device, rows, resident):
    X, y = map(np.float32, simulate(rows, 5, messy=True))
    held = jax.device_put((X, y), device) if resident else (X, y)
    fit = jl.fit(*held, device=None if resident else device)
    distance, errors = newton(X, y, fit.params)
    assert distance < 1e-4
    np.testing.assert_allclose(fit.std_errors, errors, rtol=1e-6)
    for method in (fit.decision_function, fit.predict_proba, fit.predict):
        result = method(held[0])
        np.testing.assert_allclose(result, method(X), rtol=1e-5, atol=1e-6)
        assert (result.devices(), result.dtype) == ({device}, np.float32) if resident else type(result) is np.ndarray


def test_inference(device, monkeypatch):
    X, y = map(np.float32, simulate(20_001, 2))

    def results(X):
        fit = jl.fit(X, y)
        by_row = [fit.leverage(), fit.residuals(), fit.predict_interval(X)[:, 0]]
        errors = [fit.robust(clusters=np.arange(len(y)) % 50).std_errors, fit.marginal_effects().std_error]
        statistic = fit.lr_test(jl.fit(X[:, :1], y)).statistic
        return by_row, [*errors, statistic, fit.conf_int(method="profile")[1], jl.fit(X, y, firth=True).params]

    by_row, others = results(jax.device_put(X, device))
    assert all((values.devices(), values.dtype) == ({device}, np.float32) for values in by_row)
    monkeypatch.undo()
    with jax.default_device(jax.devices("cpu")[0]):
        np.testing.assert_allclose(np.hstack(by_row + others), np.hstack(sum(results(X), [])), rtol=1e-4)  # noqa: RUF017


def test_many_fits_and_streams(device, monkeypatch):
    monkeypatch.setattr("jaxlogit._pools.sample.SAMPLE_CELLS", 2000)
    X, y = map(np.float32, simulate(24_000, 2))

    def results(device):
        stacks = jax.device_put((X.reshape(40, 600, 2), y.reshape(40, 600)), device)
        replicates = jl.fit(stacks[0][0], stacks[1][0]).bootstrap(3)
        streamed = jl.fit_stream(lambda: [(X, y)], device=device)
        return np.vstack([jl.fit_many(*stacks).params, replicates.params, streamed.params])

    there = results(device)
    monkeypatch.undo()
    np.testing.assert_allclose(there, results(jax.devices("cpu")[0]), atol=1e-5)


def test_penalties_and_classes(device, monkeypatch):
    X, y = map(np.float32, simulate(20_000, 3))
    wide = np.float32(simulate(300, 2000)[0])

    def results(device):
        tall, broad = jax.device_put((X, wide), device)
        several = jl.fit_multinomial(tall, y + (np.arange(20_000) % 3 == 0))
        fits = [jl.fit_path(tall, y, alphas=3, standardize=True)[2], jl.fit(broad, y[:300], alpha=0.5)]
        fits.append(jl.fit(broad, y[:300], alpha=0.05, l1_ratio=1))
        return np.hstack([*(fit.params for fit in fits), *several.std_errors, several.predict_proba(tall)[0]])

    there = results(device)
    monkeypatch.undo()
    np.testing.assert_allclose(there, results(jax.devices("cpu")[0]), atol=1e-5)


def test_verdicts_and_holes(device):
    X, y = map(np.float32, simulate(50_000, 3))
    with pytest.warns(jl.SeparationWarning), pytest.warns(jl.CollinearityWarning):
        fit = jl.fit(jax.device_put(np.c_[X, X[:, 0] * 2, y * (X[:, 1] > 2)], device), y)
    np.testing.assert_array_equal(fit.params[4:], [np.nan, np.inf])
    X[40_001, 2] = np.nan
    with pytest.raises(ValueError, match="column 2, has a missing value at row 40001"):
        jl.fit(jax.device_put(X, device), y)


def test_make_data_train_grid_and_check(device, monkeypatch):
    monkeypatch.setattr("jaxlogit._sweep.generation.DEVICE_CELLS", 7000)
    X, y, params = jl.make_data(40_001, 2, device=device)
    assert X.devices() == y.devices() == {device}
    assert jl.check_gradient(params, X, y, intercept=True, gradient=jl.analytic_gradient)

    def results(X, y, device):
        runs = [jl.train(X, y, optax.adam(0.1), steps=9, batch_size=size, device=device) for size in (None, 32)]
        grid = jl.likelihood_grid(X, y, [0, 1], [2], at=runs[0], device=device)
        return np.hstack([runs[0].params, runs[1].params, grid.log_likelihood[0]])

    there = results(X, y, None)
    monkeypatch.undo()
    np.testing.assert_allclose(there, results(np.array(X), np.array(y), "cpu"), rtol=1e-9)
    np.testing.assert_allclose(X, jl.make_data(40_001, 2)[0], rtol=1e-4, atol=1e-6)


def test_float32_passes_may_not_use_tf32_on_cuda(device):
    data, point = read_dataset(*simulate(30_000, 3)), np.zeros(4)
    with computing_on(device):
        blocks = by_blocks.BlockObjective(data, Coordinates.unchanged(3), 0.0, device).blocks
        programs = [
            by_blocks._sums.trace(blocks, (0, 1, 1), point, point, 256, np.float32),
            by_blocks._hessian.trace(blocks, (0, 1, 1), point, 0.0, None, 256, np.float32),
        ]
    programs.append(jax.jit(jl.solve).trace(np.ones((9, 2), np.float32), np.ones(9)))
    text = "".join(program.lower(lowering_platforms=("cuda",)).as_text() for program in programs)
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert len(products) >= 4
    assert all("HIGHEST" in line for line in products)

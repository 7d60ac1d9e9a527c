import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from references import T_PARAMS, T_X, T_Y, newton, simulate, with_ones

import jaxlogit as jl

OPTIMIZERS = {
    "sgd": optax.sgd(0.3, momentum=0.9),
    "adam on a schedule": optax.adam(optax.cosine_decay_schedule(0.1, 10)),
    "chain": optax.chain(optax.clip_by_global_norm(0.1), optax.adamw(0.1)),
    "lbfgs": optax.lbfgs(),
    "lbfgs, then halved": optax.chain(optax.lbfgs(), optax.scale(0.5)),
    "backtracking": optax.chain(optax.sgd(4.0), optax.scale_by_backtracking_linesearch(10)),
    "polyak": optax.polyak_sgd(),
    "injected": optax.inject_hyperparams(optax.sgd)(learning_rate=0.1),
    "adafactor": optax.adafactor(0.1),
    "rprop": optax.rprop(0.1),
    "accumulating": optax.MultiSteps(optax.sgd(0.3), 2),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_matches_a_plain_optax_loop(name):
    X, y = simulate(300, 3)
    weights, offset = np.random.default_rng(0).random((2, 300))
    result = jl.train(X, y, OPTIMIZERS[name], steps=6, weights=weights, offset=offset, alpha=0.05)

    def loss(params):
        rows = optax.sigmoid_binary_cross_entropy(with_ones(X) @ params + offset, y)
        return weights @ rows / weights.sum() + 0.05 / 2 * params[1:] @ params[1:]

    @jax.jit
    def step(params, state):
        value, grad = jax.value_and_grad(loss)(params)
        updates, state = optimizer.update(grad, state, params, value=value, grad=grad, value_fn=loss)
        return value, optax.apply_updates(params, updates), state

    with jax.enable_x64(True):
        optimizer, params = optax.with_extra_args_support(OPTIMIZERS[name]), jnp.zeros(4)
        state = optimizer.init(params)
        for index in range(7):
            np.testing.assert_allclose(result.history.params[index], params, rtol=1e-6, atol=1e-12)
            value, params, state = step(params, state)
            assert result.history.loss[index] == pytest.approx(float(value), rel=1e-7)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_two_row_lesson(x64, seed):
    result = jl.train([2, -2], ["男", "女"], optax.sgd(0.5), steps=10_000, batch_size=1, intercept=False, seed=seed)
    assert result.params[0] == pytest.approx(4.951758171361815, abs=1e-11)
    assert list(result.predict([1, -1])) == ["男", "女"]
    assert not hasattr(result, "std_errors")


@pytest.mark.parametrize("rows", [300, 40_001])
@pytest.mark.parametrize("order", "CF")
def test_lbfgs_reaches_the_optimum_and_stays(rows, order):
    X, y = simulate(rows, 3)
    assert newton(X, y, jl.train(np.asarray(X, order=order), y, OPTIMIZERS["lbfgs"], steps=150).params)[0] < 1e-5


@pytest.mark.parametrize("name", ["adam on a schedule", "backtracking", "lbfgs"])
@pytest.mark.parametrize("intercept", [True, False])
def test_threaded_passes_take_the_same_steps(monkeypatch, name, intercept):
    X, y = simulate(40_001, 3)
    options = {"steps": 5, "alpha": 0.1, "weights": y + 1, "offset": X[:, 0], "intercept": intercept}
    compiled = jl.train(X, y, OPTIMIZERS[name], **options)
    monkeypatch.setattr("jaxlogit._training.segments.THREADED_CELLS", 0)
    for actual, expected in zip(jl.train(X, y, OPTIMIZERS[name], **options).history, compiled.history, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9)
    with pytest.raises(jl.ConvergenceError):
        jl.train(X, y, optax.sgd(1e30), steps=99, alpha=1)


def test_minibatches_are_seeded_and_ignore_the_layout():
    X, y = simulate(40_001, 3)
    optimizer = optax.sgd(optax.linear_schedule(0.5, 0, 2000))

    def run(X, **options):
        return jl.train(X, y, optimizer, steps=2000, batch_size=64, **options).params

    params = run(X)
    np.testing.assert_allclose(params, jl.fit(X, y).params, atol=0.06)
    for same in (run(X, record=3), run(np.asfortranarray(X)), run(np.c_[X, X][:, :3])):
        np.testing.assert_allclose(same, params, rtol=1e-12)
    assert np.abs(run(X, seed=1) - params).max() > 1e-4


def test_minibatches_treat_weights_as_repeated_rows():
    weights, optimizer = np.array([3, 0, 1, 2, 1, 1, 5, 1]), optax.sgd(0.1)
    weighted = jl.train(T_X, T_Y, optimizer, steps=200, batch_size=2, weights=weights)
    repeated = jl.train(np.repeat(T_X, weights), np.repeat(T_Y, weights), optimizer, steps=200, batch_size=2)
    np.testing.assert_allclose(weighted.params, repeated.params)


@pytest.mark.parametrize(("steps", "record", "count"), [(1000, 100, 100), (1000, 1, 1), (5, 100, 6), (0, 100, 1)])
def test_history_is_bounded_and_even(steps, record, count):
    result = jl.train(T_X, T_Y, OPTIMIZERS["sgd"], steps=steps, record=record)
    step, loss, params = result.history
    assert (len(step), len(loss), params.shape, step[-1]) == (count, count, (count, 2), steps)
    assert count == 1 or (step[0] == 0 and np.ptp(np.diff(step)) <= 1)
    np.testing.assert_array_equal(params[-1], result.params)
    np.testing.assert_allclose(params[count // 2], jl.train(T_X, T_Y, OPTIMIZERS["sgd"], steps=step[count // 2]).params)


def test_a_start_names_and_a_whole_batch():
    result = jl.train(pd.DataFrame({"x": T_X}), T_Y, optax.sgd(1.0), steps=9, init=T_PARAMS, batch_size=99)
    np.testing.assert_allclose(result.params, T_PARAMS)
    assert result.names == ["intercept", "x"]


def test_new_data_or_options_compile_nothing(compilations):
    optimizer = optax.adam(0.1)
    jl.train(*simulate(300, 3), optimizer, steps=50, batch_size=8)
    assert len(compilations) == 2
    jl.train(*simulate(400, 3, seed=1), optimizer, steps=5000, batch_size=8, alpha=0.1, seed=3)
    assert len(compilations) == 2


@pytest.mark.parametrize("record", [2, 100, 10_000])
def test_divergence_stops_with_an_error(record):
    with pytest.raises(jl.ConvergenceError, match=r"finite at step \d+\. Lower the learning rate") as caught:
        jl.train(T_X, T_Y, optax.sgd(100.0), steps=10**9, alpha=1, record=record)
    assert np.abs(caught.value.params).max() > 1e100


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimizer": optax.adam}, "optimizer must be"),
        ({"steps": -1}, "steps must be at least 0"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"steps": 10**13, "record": 10**13}, "Lower record"),
    ],
)
def test_bad_options(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jl.train(T_X, T_Y, **{"optimizer": optax.sgd(0.1), "steps": 1} | change)

"""Fixtures for the tests and for the examples in docstrings."""

import os
import sys

import jax
import matplotlib
import pytest

import jaxlogit

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # several test processes share a GPU
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _docstring_namespace(doctest_namespace):
    doctest_namespace["jl"] = jaxlogit


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(params=[False, True], ids=["default", "x64"])
def x64(request):
    with jax.enable_x64(request.param):
        yield request.param


@pytest.fixture
def compilations():
    """A list that gains an entry whenever XLA compiles, in any thread."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU")

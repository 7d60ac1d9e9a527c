"""Run by test_sharding.py: the number of CPU devices is fixed when JAX starts."""

import warnings

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from references import assert_same_fit, simulate

import jaxlogit as jl
from jaxlogit._pools import sample

jax.config.update("jax_num_cpu_devices", 4)
sample.SAMPLE_CELLS = 5000
warnings.simplefilter("ignore", jl.SeparationWarning)
warnings.simplefilter("ignore", jl.CollinearityWarning)
by_rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
square = Mesh(np.reshape(jax.devices(), (2, 2)), ("rows", "columns"))

X, y = map(np.float32, simulate(80_000, 4, messy=True))
X, y = X[np.argsort(y)], np.sort(y)  # so that shards hold one class
weights, offset = np.float32(np.arange(80_000) >= 20_000 * (1 - y)), np.float32(np.sin(np.arange(80_000)))
rare = np.float32(np.arange(80_000) > 79_990)
for columns, options in [
    (X, {}),
    (X, {"weights": weights, "offset": offset}),
    (X, {"sampling_weights": weights + 0.5}),
    (X, {"alpha": 0.01, "positive": 0}),
    (np.c_[X[:, :2], rare, X[:, 0]], {}),
    (X, {"firth": True}),
    (X, {"alpha": 0.01, "l1_ratio": 0.9, "standardize": True, "offset": offset}),
]:
    held = {name: jax.device_put(value, by_rows) if np.ndim(value) else value for name, value in options.items()}
    fit = jl.fit(*jax.device_put((columns, y), by_rows), **held)
    assert_same_fit(fit, jl.fit(columns, y, **options))

expected, labels = jl.fit(X, y), np.where(y, "yes", "no")
fit = jl.fit(jax.device_put(X, NamedSharding(square, PartitionSpec("rows"))), labels)  # each shard is on two devices
assert_same_fit(fit, jl.fit(X, labels))
np.testing.assert_allclose(fit.robust().std_errors, expected.robust().std_errors, 1e-5)
np.testing.assert_allclose(fit.predict_proba(jax.device_put(X, by_rows)), expected.predict_proba(X), 1e-4)
assert_same_fit(jl.fit(*jax.device_put((X[::400], y[::400]), by_rows)), jl.fit(X[::400], y[::400]))

with pytest.raises(ValueError, match="sharded by columns"):
    jl.fit(jax.device_put(X, NamedSharding(square, PartitionSpec("rows", "columns"))), y)
X[40_007, 1] = np.nan
with pytest.raises(ValueError, match=r"starts at row 40000: X, column 1, has a missing value at row 7"):
    jl.fit(jax.device_put(X, by_rows), y)
print("passed")

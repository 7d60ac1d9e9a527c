"""Run twice at once by test_sharding.py, with a port, a process number and a task."""

import os
import sys
import warnings

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from references import assert_same_fit, simulate

import jaxlogit as jl
from jaxlogit._pools import hosts, sample

address, process, task = f"127.0.0.1:{sys.argv[1]}", int(sys.argv[2]), sys.argv[3]
jax.distributed.initialize(
    address,
    2,
    process,
    coordinator_bind_address=address,
    cluster_detection_method="deactivate",
    heartbeat_timeout_seconds=15,
    shutdown_timeout_seconds=15,
)
sample.SAMPLE_CELLS = 5000
warnings.simplefilter("ignore", jl.SeparationWarning)
X, y = simulate(60_000, 4, messy=True)
X, y = X[np.argsort(y)], np.sort(y)
labels, mine = np.where(y, "yes", "no"), slice(17_001, None) if process else slice(17_001)  # the first has one class

if task == "lose":
    passes = iter(range(99))

    def batches():
        if process and next(passes) == 2:
            os._exit(9)
        return [(X[mine], y[mine])]

    jl.fit_stream(batches, distributed=True)
    sys.exit(0)

sizes, gather = [], hosts._gather
hosts._gather = lambda message: sizes.append(len(message)) or gather(message)
expected = jl.fit(X, labels)
assert_same_fit(jl.fit(X[mine], labels[mine], distributed=True), expected)
assert_same_fit(jl.fit_stream(lambda: [(X[mine], labels[mine])], distributed=True), expected)
assert_same_fit(jl.fit(X[: 60_000 * process], labels[: 60_000 * process], distributed=True), expected)
separating = np.c_[X[:, :3], np.arange(60_000) > 59_990]
assert_same_fit(jl.fit(separating[mine], y[mine], distributed=True), jl.fit(separating, y))
assert max(sizes) < 120_000 < X[mine].nbytes / 4

single, half = np.float32(X), slice(30_000 * process, 30_000 * (process + 1))
by_rows = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
held = [jax.make_array_from_process_local_data(by_rows, part[half]) for part in (single, np.float32(y))]
fit = jl.fit(*held)
assert_same_fit(fit, jl.fit(single, y))
np.testing.assert_allclose(fit.predict_proba(held[0]).addressable_data(0), fit.predict_proba(single[half]), 1e-5)
with pytest.raises(ValueError, match="across processes"):
    fit.robust()

with pytest.raises(ValueError, match="Process 0 has 3 columns"):
    jl.fit(X[mine, : 3 + process], y[mine], distributed=True)
X[50_000, 0] = np.nan
with pytest.raises(ValueError, match="missing value at row 32999"):
    jl.fit(X[mine], y[mine], distributed=True)
print("passed")

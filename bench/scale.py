"""Time many fits, streams and growth with the rows: python bench/scale.py [many] [growth] [stream]

Each measurement of memory runs in a process of its own, on Linux. `stream` writes 8 GB to a temporary folder.
"""

from timing import duration, fresh, print_header, print_row, report, timed, warm_seconds  # isort: skip

import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from problems import generate
from scipy.special import expit

import jaxlogit as jl


def many():
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    def loop(problems):
        """The faster of its solvers, with and without threads, at a tolerance that gives 1e-3 standard errors."""
        times = []
        for solver, tolerance in [("newton-cholesky", 1e-5), ("lbfgs", 1e-6)]:
            for threads in (1, None):
                model = LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=1000)
                with threadpool_limits(threads):
                    times.append(timed(lambda model=model: [model.fit(*problem) for problem in problems()])[1])
        return min(times)

    def race(name, work, problems):
        report(name, timed(work)[1], warm_seconds(work), {"sklearn loop": loop(problems)})

    for fits, rows, columns in [(1000, 1000, 10), (3001, 101, 3), (100, 7777, 30)]:
        X, y = generate(fits * rows, columns, "iid")
        X, y = X.reshape(fits, rows, columns), y.reshape(fits, rows)
        size = f"{fits:,} of {rows:,} × {columns}"
        race(f"fit_many, {size}", lambda X=X, y=y: jl.fit_many(X, y), lambda X=X, y=y: zip(X, y, strict=True))
    X, y = generate(1000, 10, "iid")
    fit, random = jl.fit(X, y), np.random.default_rng(0)
    draws = lambda: ((X[rows], y[rows]) for rows in random.integers(1000, size=(1000, 1000)))  # noqa: E731
    race("bootstrap, 1,000 of 1,000 × 10", lambda: fit.bootstrap(1000), draws)


def batch(number, rows, columns):
    random = np.random.default_rng(number)
    X = random.standard_normal((rows, columns))
    return X, random.random(rows) < expit(X.sum(axis=1) * 2 / columns**0.5)


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def fit_one_way(way, rows):
    """The first and warm seconds, and the peak memory beyond the data's own."""
    jax.config.update("jax_num_cpu_devices", 4 if way == "4 shards" else 1)
    X, y, _ = jl.make_data(rows, 20, dtype=np.float32)
    if way == "4 shards":
        by_rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "rows"), jax.P("rows"))
        X, y = jax.block_until_ready(jax.device_put((X, y), by_rows))
    stacks = X.reshape(-1, 1000, 20), y.reshape(-1, 1000)
    work = {
        "fit": lambda: jl.fit(X, y).std_errors,
        "4 shards": lambda: jl.fit(X, y).std_errors,
        "fit_stream": lambda: jl.fit_stream(
            lambda: zip(np.split(X, rows // 50_000), np.split(y, rows // 50_000), strict=True)
        ),
        "fit_many of 1,000 rows each": lambda: jl.fit_many(*stacks),
    }[way]
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = peak_megabytes()
    return timed(work)[1], warm_seconds(work), peak_megabytes() - before


def growth():
    for way in ("fit", "4 shards", "fit_stream", "fit_many of 1,000 rows each"):
        (_, short, less), (first, warm, extra) = (fresh(fit_one_way, way, rows) for rows in (10**6, 10**7))
        notes = f"{extra:.0f} MB; a tenth of the rows takes {duration(short)} and {less:.0f} MB"
        report(f"{way}, 10,000,000 × 20 float32", first, warm, notes=notes)


def fit_parquet(path):
    import pyarrow.parquet as pq

    calls = []

    def batches():
        calls.append(None)
        table = pq.ParquetFile(path)
        for group in map(table.read_row_group, range(table.num_row_groups)):
            yield group.drop_columns("y"), group["y"]

    fit, seconds = timed(lambda: jl.fit_stream(batches))
    passes, peak = len(calls), peak_megabytes()
    truth = np.r_[0, np.full(len(fit.coef), 2 / len(fit.coef) ** 0.5)]
    return (
        passes,
        seconds,
        timed(lambda: sum(1 for _ in batches()))[1],
        peak,
        np.std((fit.params - truth) / fit.std_errors),
    )


def stream():
    import pyarrow as pa
    import pyarrow.parquet as pq

    def group(number):
        X, y = batch(number, 50_000, 100)
        return pa.table({f"x{column}": X[:, column] for column in range(100)} | {"y": y})

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.parquet"
        with pq.ParquetWriter(path, group(0).schema, compression="none", use_dictionary=False) as writer:
            for number in range(200):
                writer.write_table(group(number))
        passes, seconds, reading, peak, spread = fresh(fit_parquet, path)
        assert 0.7 < spread < 1.3, "The estimates are not about a standard error from the truth."
        notes = f"{passes} passes, {peak:.0f} MB in all; one read alone takes {duration(reading)}"
        print_row(f"fit_stream, {path.stat().st_size / 1e9:.0f} GB of Parquet", duration(seconds), *[""] * 4, notes)


if __name__ == "__main__":
    print_header()
    for name in sys.argv[1:] or ["many", "growth", "stream"]:
        {"many": many, "growth": growth, "stream": stream}[name]()

"""What the benchmarks share: a fair environment, a stopwatch and a table row."""

import os
import statistics
import time

# Some machines pin OpenBLAS to an old, slow kernel. Import this module before NumPy.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)


def timed(work):
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def warm_seconds(work):
    """The median of at least three calls, and of more within a second. Call `work` once beforehand."""
    times = []
    while len(times) < 3 or sum(times) < 1:
        times.append(timed(work)[1])
    return statistics.median(times)


def print_row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells) + " |",
        flush=True,
    )


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))

"""What the benchmarks share: a fair environment, a stopwatch and the rows of the table in docs/performance.md."""

import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

# Some machines pin OpenBLAS to an old, slow kernel. Import this module before NumPy.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)

COLUMNS = ["work", "first call", "warm", "fastest peer", "its time", "lead", "notes"]


def timed(work):
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def warm_seconds(work, seconds=1.0):
    """The median of three calls or more, within about `seconds`; or of one long call. Call `work` once beforehand."""
    times = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 4 * seconds):
        times.append(timed(work)[1])
    return statistics.median(times)


def fresh(work, *arguments):
    """`work` in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def settle():
    """Let the last contender's threads fall asleep."""
    time.sleep(0.15)


def duration(seconds):
    unit, name = (1, "s") if seconds >= 0.9995 else (1e-3, "ms") if seconds >= 0.9995e-3 else (1e-6, "µs")
    return f"{seconds / unit:.3g} {name}"


def print_row(*cells):
    print("| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells) + " |", flush=True)


def print_header(*cells):
    print_row(*(cells or COLUMNS))
    print_row(*["---"] * len(cells or COLUMNS))


def report(work, first, warm, peers=None, notes=""):
    """A row of the table. `peers` has the warm seconds of each. Returns the lead over the fastest."""
    best = min(peers, key=peers.get) if peers else None
    lead = peers[best] / warm if best else None
    against = [best, duration(peers[best]), f"{lead:.{1 if lead >= 0.95 else 2}f}×"] if best else ["", "", ""]
    print_row(work, duration(first), duration(warm), *against, notes)
    return lead

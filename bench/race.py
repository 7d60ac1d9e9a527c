"""Race `jl.fit` against its peers to equal accuracy: python bench/race.py [--only 0 3] [--order F]"""

from timing import print_header, print_row, timed, warm_seconds  # isort: skip

import argparse
import contextlib
import importlib
import multiprocessing
import statistics
import tempfile
import warnings
from pathlib import Path

import contenders
import numpy as np
from problems import PROBLEMS, distance_meter, generate

PEER_ACCURACY, OWN_ACCURACY = 1e-3, 1e-4  # standard errors from the optimum
CAP_FACTOR, LEAST_CAP = 2, 3.0  # a fit is stopped at this multiple of the best peer's time, or these seconds


def serve(connection, fit, folder):
    """Run in a process of its own, since one library's idle threads slow another."""
    warnings.simplefilter("ignore")
    X, y = np.load(folder / "X.npy"), np.load(folder / "y.npy")
    if fit in (contenders.jaxlogit, contenders.jaxlogit_with_errors):
        importlib.import_module("jaxlogit")
    else:
        fit(X[:2000], y[:2000], 1.0)  # loads the peer's modules
    connection.send(None)
    while True:
        clock, tolerance = connection.recv()
        connection.send(clock(lambda: fit(X, y, tolerance)))  # noqa: B023


@contextlib.contextmanager
def contender(fit, folder):
    """Yields `ask(clock, tolerance, cap)`, which raises TimeoutError after `cap` seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(theirs, fit, folder))
    process.start()
    theirs.close()

    def ask(clock, tolerance=None, cap=None):
        ours.send((clock, tolerance))
        if not ours.poll(cap):
            raise TimeoutError
        return ours.recv()

    try:
        ours.recv()
        yield ask
    finally:
        process.kill()
        process.join()


def peer_seconds(fit, tolerances, folder, distance, best):
    """Warm seconds at the loosest tolerance that is accurate enough, or inf."""
    cap = max(CAP_FACTOR * best, LEAST_CAP) + 1 if best < np.inf else None  # the extra second is for compiling
    with contextlib.suppress(TimeoutError), contender(fit, folder) as ask:
        for tolerance in tolerances:
            params, seconds = ask(timed, tolerance, cap)
            if distance(params) <= PEER_ACCURACY:
                return ask(warm_seconds, tolerance) if seconds < max(2 * best, 1) else seconds
    return np.inf


def own_seconds(fit, folder, distance):
    with contender(fit, folder) as ask:
        params, first = ask(timed)
        if distance(params) > OWN_ACCURACY:
            raise RuntimeError(f"jaxlogit ended {distance(params):.2g} standard errors from the optimum.")
        return first, ask(warm_seconds)


def race(problem, order, folder):
    X, y = generate(*problem)
    distance = distance_meter(X, y)
    np.save(folder / "X.npy", np.asarray(X, order=order))
    np.save(folder / "y.npy", y)
    del X
    peers, best = [], np.inf
    for variants in contenders.PEERS.values():
        times = []
        for fit, tolerances in variants:
            times.append(peer_seconds(fit, tolerances, folder, distance, best))
            best = min(best, times[-1])
        peers.append("–" if min(times) == np.inf else f"{min(times):.3g}{' s' if np.argmin(times) else ''}")
    first, warm = own_seconds(contenders.jaxlogit, folder, distance)
    with_errors = own_seconds(contenders.jaxlogit_with_errors, folder, distance)[1]
    print_row("{:,} × {:,} {}".format(*problem), f"{best / warm:.1f}×", warm, with_errors, first, *peers)
    return best / warm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=int, nargs="+", default=range(len(PROBLEMS)), help="problems, from 0")
    parser.add_argument("--order", choices="CF", default="C", help="X's memory order")
    options = parser.parse_args()
    print("Seconds. 's' marks a time with a StandardScaler, and '–' a peer that did not arrive within the cap.\n")
    print_header("problem", "lead", "jaxlogit", "with errors", "first call", *contenders.PEERS)
    with tempfile.TemporaryDirectory() as folder:
        leads = [race(PROBLEMS[index], options.order, Path(folder)) for index in options.only]
    print(f"\nGeometric mean of the lead over the fastest peer: {statistics.geometric_mean(leads):.1f}×")


if __name__ == "__main__":
    main()

"""Race `jl.fit` against its peers to equal accuracy: python bench/race.py [--only 0 3]"""

from timing import duration, print_header, report, timed, warm_seconds  # isort: skip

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
from problems import OTHER_SHAPES, PROBLEMS, distance_meter, generate

PEER_ACCURACY, OWN_ACCURACY = 1e-3, 1e-4  # standard errors from the optimum
CAP_FACTOR, LEAST_CAP = 1.3, 1.5  # a fit is stopped at this multiple of the best peer's time, or these seconds


def serve(connection, fit, folder):
    """Run in a process of its own, since one library's idle threads slow another."""
    warnings.simplefilter("ignore")
    X, y = np.load(folder / "X.npy"), np.load(folder / "y.npy")
    if fit in contenders.OWN:
        importlib.import_module("jaxlogit")
    else:
        fit(*generate(2000, 3, "iid"), 1.0)  # loads the peer's modules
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
        for rung, tolerance in enumerate(tolerances):
            params, seconds = ask(timed, tolerance, cap)
            if distance(params) <= PEER_ACCURACY:
                return ask(warm_seconds, tolerance) if seconds < max(2 * best, 1) else seconds
            if rung and seconds > CAP_FACTOR * best:  # a tighter tolerance can only take longer
                break
    return np.inf


def own_seconds(fit, folder, distance):
    with contender(fit, folder) as ask:
        params, first = ask(timed)
        if distance(params) > OWN_ACCURACY:
            raise RuntimeError(f"jaxlogit ended {distance(params):.2g} standard errors from the optimum.")
        return first, ask(warm_seconds)


def race(problem, folder):
    X, y = generate(*problem)
    distance = distance_meter(X, y)
    np.save(folder / "X.npy", X)
    np.save(folder / "y.npy", y)
    del X
    peers = {}
    # The likely leader goes first, since it sets the time cap for the rest.
    leader = "sklearn newton-cholesky" if problem[2] in ("messy", "dummies") else "intelex"
    for name in sorted(contenders.PEERS, key=lambda name: name != leader):
        for variant, (fit, tolerances) in zip((name, f"{name}, scaled"), contenders.PEERS[name], strict=False):
            peers[variant] = peer_seconds(fit, tolerances, folder, distance, min(peers.values(), default=np.inf))
    first, warm = own_seconds(contenders.jaxlogit, folder, distance)
    notes = [f"with errors {duration(own_seconds(contenders.jaxlogit_with_errors, folder, distance)[1])}"]
    if problem[0] * problem[1] >= 10**6:
        with contender(contenders.read_once, folder) as ask:
            notes.insert(0, f"{warm / ask(warm_seconds):.0f} reads")
    if problem[1] >= 1000:
        with contender(contenders.jaxlogit_proofs, folder) as ask:
            notes.append(f"Hessians and proof {duration(min(ask(timed)[0] for _ in range(3)))}")
    lead = report("fit, {:,} × {:,} {}".format(*problem), first, warm, peers, ", ".join(notes))
    return lead, min(peers[name] for name in contenders.ESTIMATORS) / warm


def main():
    problems = PROBLEMS + OTHER_SHAPES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=int, nargs="+", default=range(len(problems)), help="problems, from 0")
    print_header()
    with tempfile.TemporaryDirectory() as folder:
        leads = {index: race(problems[index], Path(folder)) for index in parser.parse_args().only}
    if main_leads := [pair for index, pair in leads.items() if index < len(PROBLEMS)]:
        over_all, over_estimators = map(statistics.geometric_mean, zip(*main_leads, strict=True))
        print(f"\nGeometric mean of the lead on the {len(main_leads)} main problems: {over_all:.1f}×")
        print(f"Over {', '.join(contenders.ESTIMATORS)} without scaling: {over_estimators:.1f}×")


if __name__ == "__main__":
    main()

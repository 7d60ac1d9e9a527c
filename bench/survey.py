"""Time every feature through every way in, beside its peers: python bench/survey.py [--only fit Firth] [--rows 100]"""

from timing import duration, print_header, report, settle, timed, warm_seconds  # isort: skip

import argparse

import formulaic
from features import FEATURES
from problems import generate
from ways import hold

SHAPES = {100: 5, 10_000: 20, 1_000_000: 20}
SECONDS = 0.15  # of warm calls, for each figure


def clock(work):
    first = timed(work)[1]
    return first, warm_seconds(work, SECONDS)


def survey(name, rows, columns):
    """The notes give each other way's warm time as a multiple of NumPy's; a formula's, of that plus formulaic's."""
    build, ways = FEATURES[name]
    X, y = generate(rows, columns, "messy", seed=2)
    ours, peers = build(X, y)
    settle()
    times = {way: clock(ours(hold(way, X, y))) for way in ways}
    first, warm = times.pop("NumPy")
    bases = dict.fromkeys(times, warm)
    if "formula" in ways:
        held = hold("formula", X, y)
        bases["formula"] += clock(lambda: formulaic.model_matrix(held.formula, held.X))[1]
    notes = ", ".join(f"{way} {seconds / bases[way]:.1f}" for way, (_, seconds) in times.items())
    notes += f"; first calls to {duration(max(seconds for seconds, _ in times.values()))}"
    theirs = {}
    for peer, work in peers.items():
        settle()
        theirs[peer] = clock(work)[1]
    report(f"{name}, {rows:,} × {columns}", first, warm, theirs, notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=FEATURES, choices=FEATURES)
    parser.add_argument("--rows", nargs="+", type=int, default=SHAPES, choices=SHAPES)
    options = parser.parse_args()
    print_header()
    for name in options.only:
        for rows in options.rows:
            survey(name, rows, SHAPES[rows])
        if name == "likelihood_grid":
            survey(name, 300, 2)  # the size of a usual contour plot

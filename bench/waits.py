"""What a notebook's user waits for, each in a fresh process: python bench/waits.py"""

from timing import duration, fresh, print_header, print_row, report, timed  # isort: skip

import importlib
import itertools
import statistics


def median_of_fresh(work, *arguments):
    return statistics.median(fresh(work, *arguments) for _ in range(5))


def importing(module):
    return timed(lambda: importlib.import_module(module))[1]


def fitting(row_counts):
    from problems import generate

    import jaxlogit as jl

    problems = [generate(rows, 10, "messy") for rows in row_counts]
    return timed(lambda: [jl.fit(X, y) for X, y in problems])[1]


def megabytes_over_fits():
    """After every 250 of 1,000 fits with errors, of 200 to 40,000 rows and 2 to 8 columns."""
    import numpy as np
    import psutil
    from problems import generate

    import jaxlogit as jl

    random, sizes = np.random.default_rng(0), []
    for number, columns in zip(range(1, 1001), itertools.cycle([2, 3, 5, 8]), strict=False):
        jl.fit(*generate(int(200 * 200 ** random.random()), columns, "iid", number)).summary()
        if number % 250 == 0:
            sizes.append(psutil.Process().memory_info().rss // 10**6)
    return sizes


if __name__ == "__main__":
    print_header()
    peers = {name: median_of_fresh(importing, name) for name in ("sklearn.linear_model", "statsmodels.api", "glum")}
    report("import", fresh(importing, "jaxlogit"), median_of_fresh(importing, "jaxlogit"), peers)
    for name, row_counts in {
        "first fit, 1,000 × 10": [1000],
        "first 50 fits, 100 to 10,000 × 10": range(100, 10_001, 202),
        "first 50 fits, 2,000 to 100,000 × 10": range(2000, 100_001, 2000),
    }.items():
        print_row(name, duration(median_of_fresh(fitting, row_counts)), "", "", "", "", "")
    sizes = ", ".join(map(str, fresh(megabytes_over_fits)))
    print_row("1,000 fits of varied shapes", "", "", "", "", "", f"{sizes} MB after each 250")

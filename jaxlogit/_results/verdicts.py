"""The wording of what a fit found wrong with the data, for warnings and summaries."""

from collections.abc import Collection, Sequence

import numpy as np

MOST_LISTED = 10


def _listed(items: Sequence[str], separator: str = ", ") -> str:
    rest = len(items) - MOST_LISTED
    return separator.join(items[:MOST_LISTED]) + (f"{separator}and {rest} more" if rest > 0 else "")


def collinearity_note(names: Sequence[str], collinear: dict[int, list[int]]) -> str:
    def cause(entry: int) -> str:
        others = [repr(names[other]) for other in collinear[entry]]
        return f"{names[entry]!r} is " + (f"determined by {_listed(others)}" if others else "zero in every row")

    return (
        f"Collinear columns: {_listed([cause(entry) for entry in collinear], '; ')}. Such a column's coefficient "
        "is NaN, and the others are fitted without it. Drop it, or keep it under a ridge (alpha > 0)."
    )


def separation_note(
    names: Sequence[str], params: np.ndarray, kind: str, collinear: Collection[int], firth: bool = True
) -> str:
    diverging = [entry for entry in np.flatnonzero(~np.isfinite(params)).tolist() if entry not in collinear]
    limits = [
        f"{names[at]!r} ({'sign not settled' if np.isnan(params[at]) else f'{params[at]:+}'})" for at in diverging
    ]
    opening = "Complete separation: every row is" if kind == "complete" else "Quasi-complete separation: some rows are"
    remedy = "For finite estimates with tests, pass firth=True; or" if firth else "For finite coefficients,"
    return (
        f"{opening} predicted perfectly, so there is no finite estimate for {_listed(limits)}. Predictions still "
        f"work. {remedy} add a ridge (alpha > 0), or drop or merge the "
        "columns that separate."
    )

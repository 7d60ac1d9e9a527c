"""Redraw docs/figures/speed.png from the table in docs/performance.md: python bench/chart.py"""

import io
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
AHEAD, BEHIND = "#0072b2", "#d55e00"


def read_leads():
    rows = [line for line in (DOCS / "performance.md").read_text("utf-8").splitlines() if line.startswith("|")]
    table = pd.read_csv(io.StringIO("\n".join(rows)), sep=r"\s*\|\s*", engine="python")
    table = table[table["lead"].str.endswith("×", na=False)]
    return table.assign(lead=table["lead"].str[:-1].astype(float))


def draw_race(ax, race):
    labels = race["work"].str.removeprefix("fit, ")
    bars = ax.barh(labels, race["lead"] - 1, left=1, color=[AHEAD if lead >= 1 else BEHIND for lead in race["lead"]])
    ax.bar_label(bars, [f"{lead:g}×" for lead in race["lead"]], padding=3, fontsize=9)
    ax.set(title="fit, by shape of data", xlim=(0.15, 50))


def draw_survey(ax, survey):
    parts = survey["work"].str.extract(r"(?P<feature>.*), (?P<rows>[\d,]+) × \d+$")
    for (rows, cases), marker, shade in zip(
        parts.groupby("rows", sort=False), ".oD", ["0.6", "0.3", AHEAD], strict=True
    ):
        ax.scatter(survey["lead"][cases.index], cases["feature"], marker=marker, color=shade, label=f"{rows} rows")
    ax.grid(axis="y", color="0.92")
    ax.set(title="Each feature, by size", axisbelow=True)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3, frameon=False)


if __name__ == "__main__":
    leads, figure = read_leads(), Figure(figsize=(11, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    for ax in (left, right):
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(xscale="log", xlabel="warm speed, as a multiple of the fastest peer's")
        ax.xaxis.set_major_formatter("{x:g}×")
        ax.spines[["top", "right"]].set_visible(False)
    draw_race(left, leads[leads["work"].str.match(r"fit, .* [a-z]+$")])
    draw_survey(right, leads[leads["work"].str.match(r"(?!fit_many, \d|boot).*, (100|10,000|1,000,000) × \d+$")])
    for ax in (left, right):
        ax.invert_yaxis()
    figure.savefig(DOCS / "figures/speed.png", dpi=90)

"""What every plot shares: the axes, the colours, and text that shows as typed."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Okabe and Ito's palette for colour-blind readers. Markers or dashes repeat what a colour says.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
DASHES = ("-", "--", "-.", ":")
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#555555"
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
NOTE, NOTE_POINTS = "_note", 8.5
MOST_INSIDE = 5  # a longer legend goes beside the axes


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which is in jaxlogit's `plot` extra. Run: pip install matplotlib"
        ) from error


def check_axes(ax: Any) -> None:
    """Fail before any work. The figure is made after it, so that an error leaves no empty one behind."""
    require_matplotlib()
    from matplotlib.axes import Axes

    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, but is a {type(ax).__name__}. Take one from plt.subplots().")


def axes_or_new(ax: Axes | None, height: float | None = None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    width, usual = plt.rcParams["figure.figsize"]
    return plt.subplots(figsize=(width, height or usual), layout="constrained")[1]


def series_style(index: int, **more: Any) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)], **more}


def series_drawn(ax: Axes) -> int:
    """How many labelled series the axes have, so that a second call goes on to new colours."""
    return sum(line.get_color() in COLOURS and not str(line.get_label()).startswith("_child") for line in ax.lines)


def label_axes(ax: Axes, across: str, up: str) -> None:
    ax.set_xlabel(across, **AS_TYPED)
    ax.set_ylabel(up, **AS_TYPED)


def add_to_legend(ax: Axes, artists: Iterable[Artist], loc: Any = "best") -> None:
    old = ax.get_legend()
    entries: dict[str, Any] = {}
    if old is not None:
        entries = {text.get_text(): handle for text, handle in zip(old.get_texts(), old.legend_handles, strict=True)}
    entries |= {str(artist.get_label()): artist for artist in artists}
    if entries:
        # The text goes in afterwards, since matplotlib drops a label that starts with an underscore.
        place: dict[str, Any] = {"loc": loc} if len(entries) <= MOST_INSIDE else {"loc": (1.02, 0)}
        legend = ax.legend(entries.values(), ["text"] * len(entries), fontsize="small", framealpha=0.9, **place)
        for text, label in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, **AS_TYPED)


def add_notes(ax: Axes, notes: Iterable[str]) -> None:
    """Say under the axes what a reader could not tell from the picture."""
    letters = max(30, int(ax.bbox.width / ax.figure.dpi * 72 / (0.53 * NOTE_POINTS)))
    lines = [line for note in notes for line in textwrap.wrap(note, letters, break_on_hyphens=False)]
    for old in [text for text in ax.texts if text.get_label() == NOTE]:
        earlier = old.get_text().splitlines()
        lines = earlier + [line for line in lines if line not in earlier]
        old.remove()
    if lines:
        ax.annotate(
            "\n".join(lines),
            (0, 0),
            (0, -4),
            xycoords=("axes fraction", ax.xaxis.label),
            textcoords="offset points",
            va="top",
            fontsize=NOTE_POINTS,
            color=GREY,
            label=NOTE,
            **AS_TYPED,
        )


def level_line(
    ax: Axes, across: np.ndarray, up: np.ndarray, heights: np.ndarray, level: float, **style: Any
) -> list[Line2D]:
    """The curve where `heights` cross `level`, as one line with gaps. The list is empty if they never do."""
    from contourpy import contour_generator  # matplotlib's own tracer

    points: Any = contour_generator(across, up, heights, line_type="ChunkCombinedNan").lines(level)[0][0]
    return [] if points is None else ax.plot(*points.T, **style)


def padded(values: np.ndarray, share: float = 0.05) -> tuple[float, float]:
    """The range of `values`, widened at each end by a share of itself. It is never empty."""
    low, high = float(values.min()), float(values.max())
    room = share * (high - low) if high > low else max(abs(low), 1) / 2
    return low - room, high + room

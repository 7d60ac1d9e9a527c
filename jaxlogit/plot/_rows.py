"""A model's rows: their log-odds and outcomes, a sample to scatter, and exact sums in bins."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from jaxlogit._data.dataset import read_dataset
from jaxlogit._data.features import Features
from jaxlogit._data.options import whole_number
from jaxlogit._data.values import require_same_index
from jaxlogit._results.model import Model
from jaxlogit.plot._arguments import outcome, require_model, sample
from jaxlogit.plot._canvas import BLUE, RED, series_style

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MAX_POINTS = 2000
LEVEL = 0.95


class Bins(NamedTuple):
    centre: np.ndarray  # the weighted mean of what was binned
    share: np.ndarray  # of the positive class
    limits: np.ndarray | None  # Wilson's lower and upper, if the outcomes are counts

    def draw(self, ax: Axes, **style: Any) -> list[Line2D]:
        if self.limits is not None:
            ax.vlines(self.centre, self.limits[0], self.limits[1], style["color"], linewidth=1, zorder=4)
        return ax.plot(self.centre, self.share, zorder=4, **style)


@dataclass(frozen=True)
class Rows:
    model: Model
    features: Features
    margin: np.ndarray
    target: np.ndarray
    weights: np.ndarray
    offset: np.ndarray | None
    are_counts: bool

    @classmethod
    def read(cls, model: Model, X: Any, y: Any, weights: Any, trials: Any, offset: Any) -> Rows:
        require_model(model, "model")
        require_same_index(X=X, y=y, weights=weights, trials=trials)
        features, offset = model._read(X, offset)
        margin = np.asarray(model.decision_function(features, offset), dtype=np.float64)
        data = read_dataset(features, y, weights=weights, trials=trials, offset=offset, classes=model.classes)
        are_counts = data.weighting == "counts" and (data.target.dtype == bool or trials is not None)
        weights = np.ones(len(margin)) if data.weights is None else data.weights
        return cls(model, features, margin, np.asarray(data.target, np.float64), weights, data.offset, are_counts)

    def sample(self, max_points: Any, seed: Any) -> tuple[np.ndarray, list[str]]:
        """The rows to scatter, and a note if they are not all that have weight."""
        present = np.flatnonzero(self.weights)
        shown = sample(present, whole_number(max_points, "max_points", 1), seed)
        note = f"The points are a random {len(shown):,} of the {len(present):,} rows."
        return shown, [note] * (len(shown) < len(present))

    def scatter(self, ax: Axes, shown: np.ndarray, across: np.ndarray, up: np.ndarray) -> list[Artist]:
        """Draw the `shown` rows by class, with areas that follow their weights. Returns what a legend needs."""
        from matplotlib.colors import LinearSegmentedColormap
        from matplotlib.lines import Line2D

        target, weights = self.target[shown], self.weights[shown]
        areas = np.clip(550 / len(shown) ** 0.5, 10, 50) * np.clip(weights / weights.mean(), 0.2, 8)
        common: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.3, "zorder": 2, "clip_on": False}
        if not np.isin(target, (0, 1)).all():
            blend = LinearSegmentedColormap.from_list("share", [BLUE, "#BBBBBB", RED])
            ax.scatter(across, up, areas, target, cmap=blend, vmin=0, vmax=1, **common)
            keys = {"share 0": BLUE, "share 0.5": "#BBBBBB", "share 1": RED}
            return [Line2D([], [], marker="o", linestyle="", color=keys[label], label=label) for label in keys]
        for code in sorted((0, 1), key=lambda code: -np.count_nonzero(target == code)):  # the rarer goes on top
            own = target == code
            ax.scatter(across[own], up[own], areas[own], alpha=0.85, **series_style(code), **common)
        return [Line2D([], [], linestyle="", label=outcome(self.model, code), **series_style(code)) for code in (0, 1)]

    def binned(self, values: np.ndarray, bins: int) -> Bins:
        """Sums over all rows, in bins of about equal weight. Equal values share a bin."""
        distinct, place = np.unique(values, return_inverse=True)
        weight = np.bincount(place, self.weights)
        events = np.bincount(place, self.weights * self.target)
        middles = (np.cumsum(weight) - weight / 2) / weight.sum()
        bin_of = np.minimum(middles * bins, bins - 1).astype(np.intp)
        sums = np.array([np.bincount(bin_of, terms) for terms in (weight, weight * distinct, events)])
        total, moment, successes = sums[:, sums[0] > 0]
        share = successes / total
        return Bins(moment / total, share, _wilson_limits(share, total) if self.are_counts else None)


def _wilson_limits(share: np.ndarray, total: np.ndarray) -> np.ndarray:
    pull = ndtri((1 + LEVEL) / 2) ** 2 / total
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.array([centre - half, centre + half])

"""Bootstrap replicates, as weights on the one X."""

import numpy as np

from jaxlogit._estimates.many import Many, Stacked
from jaxlogit._inference.source import Source
from jaxlogit._solvers.tiles import Tile
from jaxlogit._sweep.devices import share


def resample(source: Source, replicates: int, seed: int, codes: np.ndarray | None, progress: bool | None) -> Stacked:
    """Draw observations, or the clusters that `codes` number, with replacement."""
    data, found = source.data, source.estimate
    copies, weights = data.copies(), data.weights_or_ones()
    if codes is None:
        chances, each = copies, weights / np.maximum(copies, 1)
    else:
        chances, each = np.sign(np.bincount(codes, copies)), weights
    units, draws = np.flatnonzero(chances), int(chances.sum())

    def counts(replicate: int) -> np.ndarray:
        random = np.random.default_rng([seed, replicate])  # so that neither tiles nor threads change the draws
        if draws == len(units):
            drawn = np.bincount(units[random.integers(draws, size=draws)], minlength=len(chances))
        else:
            drawn = random.multinomial(draws, chances / draws)
        return each * (drawn if codes is None else drawn[codes])

    offset = np.zeros(len(copies)) if data.offset is None else data.offset
    X, target, offset = share((data.features.matrix, data.target, offset), found.objective.device)
    return Many(
        replicates,
        lambda fits: Tile(X, target, np.array([counts(fit) for fit in fits]), offset),
        Tile(None, None, 0, None),
        data.features,
        found.brief.free,
        found.objective.strength[1:] * source.coordinates.scale**2 / found.objective.total_weight,
        found.objective.device,
        found.finite_params,
        found.firth,
        with_errors=False,
    ).solve(progress)

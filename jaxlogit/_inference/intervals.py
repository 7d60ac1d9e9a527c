"""Confidence limits and tests from the profile likelihood, with Firth's penalty if the fit has it."""

import numpy as np
from scipy.special import chdtrc

from jaxlogit._errors import ConvergenceError
from jaxlogit._existence.design import Design
from jaxlogit._existence.separation import find_separation
from jaxlogit._inference.source import Source
from jaxlogit._profiles.profile import Profile
from jaxlogit._sweep.coordinates import Coordinates

MOST_ROUNDS = 300


def profile_limits(source: Source, profile: Profile, quantile: float) -> np.ndarray:
    """Lower and upper limits for each entry of the point. `quantile` is the normal one."""
    found = source.estimate
    params, limits = found.params, np.full((len(found.params), 2), np.nan)
    for entry in np.flatnonzero(found.brief.free & ~np.isfinite(params)).tolist():
        if np.isinf(params[entry]):
            limits[entry, int(params[entry] > 0)] = params[entry]
        elif _needless(source, entry):
            limits[entry] = -np.inf, np.inf
    entries, ends = np.nonzero(np.isnan(limits) & (found.brief.free & ~np.isnan(params))[:, None])
    if len(entries):
        pins, sides = profile.pins(entries[:, None]), 2.0 * ends - 1
        centres = found.finite_params[entries]
        errors = np.linalg.norm(np.einsum("gmp,pk->gk", pins, profile.space.basis), axis=1)
        first = np.where(np.isfinite(params[entries]), 0, np.abs(centres) / 2) + quantile * errors
        limits[entries, ends] = centres + sides * _reach(profile, pins, centres, sides, first, quantile)
    return limits


def _needless(source: Source, entry: int) -> bool:
    """Whether the same rows are separated with this param held, so that its profile is flat."""
    found, free = source.estimate, source.estimate.brief.free.copy()
    free[entry] = False
    coordinates = source.coordinates if entry else Coordinates.suited_to(found.objective.data, intercept=False)
    held = find_separation(Design(found.objective, coordinates), free, coordinates.to_point(found.finite_params))
    tied = found.solved.objective.live_rows if found.solved else 0
    return held is not None and held.count() == found.objective.live_rows - tied


def _reach(
    profile: Profile, pins: np.ndarray, centres: np.ndarray, sides: np.ndarray, first: np.ndarray, quantile: float
) -> np.ndarray:
    """How far each param can go before the root of twice the loss's rise, which is nearly linear, is `quantile`."""
    count = len(first)
    reach, points = first.copy(), np.tile(profile.point, (count, 1))
    last, last_miss = np.zeros(count), np.full(count, -quantile)
    inside, outside = np.zeros(count), np.full(count, np.inf)
    active = np.arange(count)
    for turn in range(MOST_ROUNDS):
        now, values = reach[active], (centres + sides * reach)[active, None]
        found = profile.minima(pins[active], values, points[active])
        miss = _root(profile, found.losses) - quantile
        # A secant step leaves an error of about the product of the last two.
        done = np.abs(miss) * np.fmax(np.abs(last_miss[active]), np.abs(miss)) < profile.accuracy / 10
        closed = outside[active] - inside[active] < 1e-7 * now
        done |= closed & (np.abs(miss) < 1e-5)
        if profile.space.firth:
            found = profile.lowest(pins[active], values, found._replace(doubts=found.doubts * (done | closed)))
            fell = _root(profile, found.losses) - quantile < miss - 1e-6
            miss, done = _root(profile, found.losses) - quantile, done & ~fell
            misled = active[fell | (closed & ~done & (miss < 0))]  # the outer bound rested on a local minimum
            outside[misled], last[misled], last_miss[misled] = np.inf, 0, -quantile
        inside[active], outside[active] = (
            np.where(miss < 0, now, inside[active]),
            np.where(miss < 0, outside[active], now),
        )
        secant = now - miss * (now - last[active]) / (miss - last_miss[active])
        sound = (inside[active] <= secant) & (secant <= np.minimum(outside[active], 4 * now))
        sound &= done | (turn < 10 or turn % 2 == 0)  # secants crawl towards a jump from one local minimum to another
        halved = np.minimum((inside[active] + outside[active]) / 2, 4 * now)
        reach[active] = np.where(sound, secant, np.where(done, now, halved))
        last[active], last_miss[active] = now, miss
        followed = (miss < 0) | (not profile.space.firth)  # only a minimum inside the interval is worth staying with
        points[active[followed]] = found.points[followed]
        if not len(active := active[~done]):
            return reach
    raise ConvergenceError("A profile limit could not be found: the likelihood is too flat. Use method='wald'.")


def _root(profile: Profile, losses: np.ndarray) -> np.ndarray:
    return np.sqrt(2 * np.maximum(losses - profile.loss, 0))


def ratio_statistics(profile: Profile, pins: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Twice the loss's rise under each hypothesis."""
    return _root(profile, profile.lowest(pins, values, profile.minima(pins, values)).losses) ** 2


def ratio_p_values(source: Source, profile: Profile) -> np.ndarray:
    """Of each entry of the point being 0."""
    entries = np.flatnonzero(source.estimate.brief.free)
    p_values = np.full(len(profile.point), np.nan)
    if len(entries):
        statistics = ratio_statistics(profile, profile.pins(entries[:, None]), np.zeros((len(entries), 1)))
        p_values[entries] = chdtrc(1, statistics)
    return p_values

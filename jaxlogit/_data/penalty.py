"""The penalty's options, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlogit._data.options import flag, real_number
from jaxlogit._data.values import read_numbers, require


@dataclass(frozen=True)
class Penalty:
    alpha: float = 0.0
    l1_ratio: float = 0.0
    factors: np.ndarray | None = None
    standardize: bool = False

    def factors_for(self, width: int) -> np.ndarray:
        if self.factors is not None and len(self.factors) != width:
            raise ValueError(
                f"penalty_factors has {len(self.factors)} values, but X has {width} columns. Give one value a column, "
                "and none for the intercept."
            )
        return np.ones(width) if self.factors is None else self.factors


def read_penalty(alpha: Any, l1_ratio: Any, factors: Any, standardize: Any) -> Penalty:
    alpha, l1_ratio, standardize = (
        real_number(alpha, "alpha", 0),
        real_number(l1_ratio, "l1_ratio", 0),
        flag(standardize, "standardize"),
    )
    if l1_ratio > 1:
        raise ValueError(f"l1_ratio must be from 0, for a ridge, to 1, for a lasso, but is {l1_ratio:g}.")
    if factors is not None:
        factors = read_numbers(factors, "penalty_factors").copy()
        require(factors >= 0, factors, "penalty_factors", "must be 0 or more")
        if not factors.any():
            raise ValueError("penalty_factors are all 0. For no penalty, leave out alpha and penalty_factors.")
    for name, given in {
        "l1_ratio": l1_ratio,
        "penalty_factors": factors is not None,
        "standardize": standardize,
    }.items():
        if given and not alpha:
            raise ValueError(f"{name} has no meaning with alpha=0, which is no penalty. Pass alpha, or drop {name}.")
    return Penalty(alpha, l1_ratio, factors, standardize)

"""Checks for the arguments that are not per row."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxlogit._data.values import read_numbers

NAMES_SHOWN = 20


def whole_number(value: Any, name: str, least: int) -> int:
    """`value` as an int. A float such as 1e6 is fine."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, but is {value!r}.")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return operator.index(value)


def real_number(value: Any, name: str, low: float, high: float = math.inf, *, above: bool = False) -> float:
    """`value` as a float in [low, high), or in (low, high) with `above`."""
    if isinstance(value, bool) or not hasattr(value, "__float__") or np.ndim(value):
        raise TypeError(f"{name} must be a number, but is {value!r}.")
    number = float(value)
    if not low <= number < high or (above and number == low):
        lower = f"above {low:g}" if above else f"at least {low:g}"
        upper = "finite" if high == math.inf else f"below {high:g}"
        raise ValueError(f"{name} must be {lower} and {upper}, but is {number:g}.")
    return number


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}.")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, but is {value!r}.")
    return bool(value)


def pick(chosen: Any, names: Sequence[str], argument: str) -> list[int]:
    """The positions in `names` of one or more choices, each a name or a position."""

    def position(choice: Any) -> int:
        if isinstance(choice, str) and choice in names:
            return names.index(choice)
        if isinstance(choice, int | np.integer) and -len(names) <= choice < len(names):
            return int(choice) % len(names)
        shown = ", ".join(map(repr, names[:NAMES_SHOWN])) + ", ..." * (len(names) > NAMES_SHOWN)
        raise ValueError(
            f"{argument} has {choice!r}, which the model lacks. Use a position below {len(names)} or one of {shown}."
        )

    positions = [position(choice) for choice in (chosen if np.ndim(chosen) else [chosen])]
    if not positions:
        raise ValueError(f"{argument} is empty. Name at least one, or leave it out.")
    return positions


def read_params(value: Any, name: str, width: int, intercept: bool) -> np.ndarray:
    """One coefficient for each of `width` columns, after the intercept if there is one."""
    params = read_numbers([value] if np.isscalar(value) else value, name)
    if len(params) != width + intercept:
        cure = "Give the intercept first, then one value a column." if intercept else "Give one value a column."
        if len(params) == width + 1:
            cure = "If its first value is an intercept, pass intercept=True."
        raise ValueError(f"{name} has {len(params)} values, but X has {width} columns. {cure}")
    return params

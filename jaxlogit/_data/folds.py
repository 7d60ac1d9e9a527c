"""Cross-validation's splits, as the number of times that each row is trained on and held out."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.options import whole_number


def read_folds(cv: Any, data: Dataset, seed: int, X: Any, y: Any, groups: Any) -> list[tuple[Any, Any]]:
    """Pairs of row positions. `cv` is a number of stratified folds, a scikit-learn splitter, or such pairs."""
    rows = data.features.rows
    if groups is not None and not (hasattr(cv, "split") and not isinstance(cv, str)):
        raise ValueError("groups has no meaning unless cv is a splitter that uses it, such as GroupKFold(5).")
    if cv is None:
        return []
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        count, live = whole_number(cv, "cv", 2), np.flatnonzero(data.weights_or_ones())
        if count > len(live):
            raise ValueError(f"cv is {count}, but there are only {len(live)} rows with weight. Use fewer folds.")
        shuffled = np.random.default_rng(seed).permutation(live)
        dealt = shuffled[np.argsort(data.target[shuffled], kind="stable")]  # round the folds, class by class
        return [(np.delete(dealt, slice(fold, None, count)), dealt[fold::count]) for fold in range(count)]
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    try:
        folds = [(np.arange(rows)[train], np.arange(rows)[test]) for train, test in pairs]
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv must give pairs of training and held-out row positions below {rows}: {error}") from None
    if not folds:
        raise ValueError("cv gave no splits. If it is a generator, it may be used up: pass a list.")
    return folds

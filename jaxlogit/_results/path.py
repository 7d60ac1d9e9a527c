"""The result of `fit_path`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlogit._data.dataset import Weighting
from jaxlogit._data.labels import Classes
from jaxlogit._results.fit import Fit
from jaxlogit._results.model import History
from jaxlogit._results.named import Named
from jaxlogit._results.state import Stored


@dataclass(frozen=True, eq=False, repr=False)
class Path(Named, Stored):
    """A row of `params` for each of `alphas`. `path[i]` is that `Fit`, which predicts but holds no rows."""

    alphas: np.ndarray
    params: np.ndarray
    log_likelihood: np.ndarray
    l1_ratio: float
    classes: Classes
    has_intercept: bool
    has_offset: bool
    columns: tuple[str, ...] | None
    rows: int
    cv_loss: np.ndarray | None  # the mean loss of held-out rows
    cv_error: np.ndarray | None  # its standard error over the folds
    _objective: np.ndarray
    _weighting: Weighting
    _totals: dict[str, float]

    __module__ = "jaxlogit"  # the name that pickles store

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, index: int) -> Fit:
        params = self.params[index].copy()
        return Fit(
            params=params,
            finite_params=params,
            classes=self.classes,
            history=History(np.zeros(1, dtype=int), self._objective[[index]], params[None]),
            has_intercept=self.has_intercept,
            has_offset=self.has_offset,
            columns=self.columns,
            _formula=None,
            separation=None,
            log_likelihood=float(self.log_likelihood[index]),
            alpha=float(self.alphas[index]),
            l1_ratio=self.l1_ratio,
            firth=False,
            rows=self.rows,
            dropped_rows=0,
            _weighting=self._weighting,
            _sandwich=None,
            _notes=(),
            _known={"totals": self._totals},
            _source=None,
        )

    @property
    def nonzero(self) -> Any:
        """The number of columns in each model."""
        return np.count_nonzero(self.coef, axis=1)

    @property
    def best(self) -> Fit | None:
        """The fit with the least cross-validated loss. None without `cv`."""
        return None if self.cv_loss is None else self[int(self.cv_loss.argmin())]

    @property
    def one_se(self) -> Fit | None:
        """The most penalised fit whose cross-validated loss is within a standard error of the least."""
        if self.cv_loss is None or self.cv_error is None:
            return None
        near = self.cv_loss <= (self.cv_loss + np.nan_to_num(self.cv_error))[self.cv_loss.argmin()]
        return self[int(np.where(near, self.alphas, 0).argmax())]

    def __repr__(self) -> str:
        best = "" if self.best is None else f"; best {self.best.alpha:.4g}"
        span = f"{len(self)} alphas from {self.alphas.max():.4g} to {self.alphas.min():.4g}"
        return f"<Path of P(y = {self.classes[1]!r}): {span}{best}>"

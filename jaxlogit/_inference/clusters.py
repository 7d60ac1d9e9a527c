"""Cluster labels as small whole numbers."""

from typing import Any

import narwhals as nw
import numpy as np

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.values import as_column, missing_error, require_equal_indexes
from jaxlogit._formulas.table import Table, gaps_in


def read_clusters(clusters: Any, data: Dataset, table: Table | None) -> np.ndarray:
    """For a formula's `table`, labels may be a column's name, or be given for the dropped rows too."""
    if isinstance(clusters, str) and table is None:
        raise TypeError(f"clusters is {clusters!r}, but only a formula's fit knows columns. Pass a label for each row.")
    if table is not None and (isinstance(clusters, str) or np.shape(clusters)[:1] == (len(table.data),)):
        clusters = table.column(clusters, "clusters")
    column = as_column(clusters, "clusters", data.features.rows)
    if data.index is not None and hasattr(clusters, "iloc"):
        require_equal_indexes([("X", data.index), ("clusters", clusters.index)])
    if (gaps := gaps_in(column)).any():
        raise missing_error("clusters", table.row(gaps.argmax()) if table else int(gaps.argmax()))
    labels = column.to_numpy() if isinstance(column, nw.Series) else column
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)[1]
    codes: dict[Any, int] = {}  # sorting objects is slow, and fails on mixed types
    return np.fromiter((codes.setdefault(label, len(codes)) for label in labels), np.intp)

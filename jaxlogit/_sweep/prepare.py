"""Chooses how to sweep a dataset that is in one array."""

from typing import Any

from jaxlogit._data.dataset import Dataset
from jaxlogit._data.features import is_sparse
from jaxlogit._sweep.blocks import as_laid_out
from jaxlogit._sweep.by_blocks import BlockObjective
from jaxlogit._sweep.by_products import ProductObjective
from jaxlogit._sweep.coordinates import Coordinates
from jaxlogit._sweep.devices import Device
from jaxlogit._sweep.objective import Objective


def objective_for(data: Dataset, coordinates: Coordinates, alpha: Any, device: Device) -> Objective:
    return (ProductObjective if is_sparse(data.features.matrix) else BlockObjective)(data, coordinates, alpha, device)


def prepare(data: Dataset, intercept: bool, device: Device) -> Objective:
    """The plain loss of a user's rows, in coordinates that suit them."""
    return objective_for(as_laid_out(data, device), Coordinates.suited_to(data, intercept), 0.0, device)

"""From an objective to an estimate and its verdict, for each kind of model."""

"""Proximal Newton, for a lasso, for several classes and for very wide data."""

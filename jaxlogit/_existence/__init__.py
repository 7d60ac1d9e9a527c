"""Decides which coefficients have an estimate: rank, separation and the limits they leave."""

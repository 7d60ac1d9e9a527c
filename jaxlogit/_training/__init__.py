"""The loop behind `train`: any optax optimizer, for a set number of steps."""

"""What `fit` and `train` return."""

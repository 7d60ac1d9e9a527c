"""Statistics that need the fitted rows: covariances, profile limits, tests, effects and diagnostics."""

"""Finds the optimum from the sums that a pass returns, and proves that it has arrived."""

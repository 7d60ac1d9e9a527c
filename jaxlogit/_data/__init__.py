"""Turns what users hold into validated rows, and remembers names and labels for prediction."""

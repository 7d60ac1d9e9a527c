"""Turns a formula and a data frame into columns, through formulaic, and remembers how for prediction."""

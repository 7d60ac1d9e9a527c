"""Passes over the rows. All threads, devices, memory layouts and precision live here."""

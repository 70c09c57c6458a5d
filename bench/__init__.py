"""Measurements. docs/measurements.md has the commands and the current figures."""

"""Bringing in what `formats/` has read from another tool."""

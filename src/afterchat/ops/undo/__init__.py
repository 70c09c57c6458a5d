"""Reversing what one agent changed."""

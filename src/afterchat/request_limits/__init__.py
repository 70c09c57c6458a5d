"""Limits on HTTP requests: how large, and how often."""

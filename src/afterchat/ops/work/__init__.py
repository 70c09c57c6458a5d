"""Doing work: claims, the log, the contract of a finish, and review."""

"""The arguments and results of every operation, as pydantic models."""

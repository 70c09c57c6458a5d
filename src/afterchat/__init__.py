"""Work that outlives the chat."""

__version__ = "0.1.0"

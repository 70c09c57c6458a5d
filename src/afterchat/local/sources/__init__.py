"""What there is to import on the caller's disk."""

from afterchat.local.sources.reading import Source, read

__all__ = ["Source", "read"]

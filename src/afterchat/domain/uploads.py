from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Upload:
    """Bytes that a face streams in, with what it knows of them. No argument can set any of this."""

    pieces: Iterable[bytes]
    size: int | None = None
    name: str = ""
    media_type: str = ""
    # Where it was on the caller's machine.
    path: str = ""
    # The command whose output it is.
    command: str = ""
    # A model may only take what is in the checkout of the project that it stores to.
    from_checkout: bool = False


@dataclass(frozen=True)
class Download:
    path: Path
    name: str
    media_type: str
    # The same for the same bytes, and for no others.
    version: str

"""What a person is told."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Kind = Literal["question", "held", "review", "silence", "stop", "night", "test"]


@dataclass(frozen=True)
class Notice:
    """One happening."""

    kind: Kind
    ref: str
    time: datetime
    # Only refs, names and our own words, since it may become a mail's subject or a header.
    headline: str
    # What users wrote.
    text: str
    # Of the page on which it is settled, and the command that does the same.
    path: str
    command: str

"""Refs into workspaces: `WS-2`, a command `WS-2.5`, a path `WS-2:src/a.py`."""

import re
from dataclasses import dataclass

WORKSPACE = r"WS-[1-9][0-9]{0,8}"
COMMAND = rf"{WORKSPACE}\.[1-9][0-9]{{0,8}}"
RUNNER = r"RN-[1-9][0-9]{0,8}"
CREDENTIAL = r"CRED-[1-9][0-9]{0,8}"
_PLACE = re.compile(r"WS-([1-9][0-9]{0,8})(?:\.([1-9][0-9]{0,8})|[:/](.*))?", re.IGNORECASE | re.ASCII | re.DOTALL)


@dataclass(frozen=True)
class Place:
    number: int
    command: int | None = None
    path: str | None = None

    @property
    def workspace(self) -> str:
        return f"WS-{self.number}"


def parse(text: str) -> Place | None:
    if not (found := _PLACE.fullmatch(text.strip())):
        return None
    return Place(int(found[1]), int(found[2]) if found[2] else None, None if found[3] is None else found[3] or ".")


def number_in(prefix: str, text: str) -> int | None:
    found = re.fullmatch(rf"{prefix}-([1-9][0-9]{{0,8}})", text.strip(), re.IGNORECASE | re.ASCII)
    return int(found[1]) if found else None

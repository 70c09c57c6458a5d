"""Tiers: who will need a record, and when."""

import re
from typing import Literal, get_args

from afterchat.domain import limits
from afterchat.domain.refs import GLOBAL
from afterchat.domain.vocabulary import synonyms
from afterchat.text import prose

Tier = Literal["pinned", "desk", "archive"]
TIERS: tuple[Tier, ...] = get_args(Tier)
TIER_SYNONYMS = synonyms(pinned="pin core always", desk="unpin unpinned normal active", archive="archived cold")
# The tag of a note that says where the work stands. A briefing quotes more of it.
ACTIVE_CONTEXT = "active-context"
_BOX = re.compile(r"[ \t>]*(?:[-*+]|\d{1,9}[.)])[ \t]+\[ \][ \t]+(\S.*)")


def page_bytes(project: str) -> int:
    return limits.GLOBAL_PAGE_BYTES if project == GLOBAL else limits.PAGE_BYTES


def on_the_page(ref: str, kind: str, title: str, body: str) -> str:
    """Write a pinned note as the briefing has it, which is also what counts against its page."""
    quoted = [f"  > {line.rstrip()}" for line in body.splitlines() if line.strip()]
    return "\n".join([f"{ref} [{kind}] {title}", *quoted])


def unchecked_boxes(text: str) -> list[str]:
    """List the words of each unchecked box. One in a block of code is only an example."""
    lines = (line for line, is_code in prose.marked(text) if not is_code) if "[ ]" in text else ()
    return [" ".join(box[1].split()) for line in lines if (box := _BOX.match(line))]

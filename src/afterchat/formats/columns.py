"""What the name of a list's section or a board's column says of the tasks in it."""

import re

from afterchat.formats.draft import folded
from afterchat.formats.words import bare, table

_TAG_WORDS = 5
_TAG_CHARS = 60
_FILLER = re.compile(r"\b(?:tasks?|items?|work|features?|list|cards|stuff|recently|already|currently|this week)\b")
_WAITING = re.compile(
    r"\b(?:backlog|later|someday|icebox|ideas?|future|maybe|nice to haves?|on hold|blocked|waiting|deferred|postponed"
    r"|wish ?list|parked|parking lot|paused|bloquead[oa]s?|en attente|später|отложено)\b"
)
_ASIDE = re.compile(r"\([^()]*\)|\s[-–—]\s.*|:.*")
_PRIORITY = re.compile(r"\b(critical|urgent|high|low)(?:est)? priority\b|^(critical|urgent|p[0-4])\b|\((p[0-4])\)")


def status(name: str) -> str | None:
    name = folded(name[:200])
    words = re.sub(r"[\W\d_]+", " ", re.sub("['’]", "", _ASIDE.sub("", name)))
    # The whole name must say it: "Done button" is a topic.
    whole = bare(_FILLER.sub("", words))
    meaning = table("sections").get(whole) or table("statuses").get(whole)
    if meaning and meaning != "topic":
        return "backlog" if meaning == "blocked" else meaning
    # A user story's name is about the product: "User Story 2 - Join the waiting list".
    is_waiting = "user story" not in name and _WAITING.search(re.sub(r"[\W_]+", " ", name))
    return "backlog" if is_waiting else None


def tag(kind: str, name: str) -> str:
    """Make a short tag, since every line of a list shows it: "Phase 2: Log in (P1)" gives section:phase-2."""
    name = folded(name[:200])
    short = re.sub(r"(?<=\d)\s*[:–—-].*|\([^()]*\)", "", name)
    words = re.findall(r"\w+(?:\.\d+)?", short) or re.findall(r"\w+", name)
    return f"{kind}:{'-'.join(words[:_TAG_WORDS])[:_TAG_CHARS]}".rstrip(":")


def priority(name: str) -> str:
    found = _PRIORITY.search(re.sub(r"^\W+", "", folded(name[:200]).replace("-", " ")))
    return next(filter(None, found.groups())) if found else ""

"""What the name of a list's section or a board's column says of the tasks in it."""

import re

from afterchat.formats.draft import folded

_TAG_WORDS = 5
_TAG_CHARS = 60
_FILLER = re.compile(r"\b(?:tasks?|items?|work|features?|list|cards|stuff|recently|already|currently|this week)\b")
# These close or start a task, so the whole name must say it: "Done button" is a topic.
_WHOLE_NAMES = {
    "done": "done|completed?|finished|closed|resolved|fixed|shipped|released|deployed|implemented|archived?"
    "|erledigt|fertig|hecho|terminad[oa]s?|completad[oa]s?|finalizad[oa]s?|feito|conclu[ií]d[oa]s?|fait|terminée?s?"
    "|fatto|klaar|hotovo|zrobione|готово|сделано|выполнено|完了|已完成|完成|완료",
    "dropped": "cancell?ed|dropped|rejected|abandoned|obsolete|deprecated|skipped|wont ?(?:do|fix)|will not do"
    "|not planned|not doing|out of scope|non goals",
    "doing": "in progress|doing|wip|started|ongoing|underway|working on(?: it)?|in development|in arbeit|in bearbeitung"
    "|en (?:curso|progreso|proceso|cours)|haciendo|em (?:andamento|progresso)|fazendo|in corso|в работе|в процессе"
    "|進行中|作業中|进行中|진행 ?중",
    "review": "(?:in|needs|under|ready for|awaiting) review|in testing|in qa|en revisión|на проверке",
    "todo": "to ?dos?|open|pending|next|up next|next up|now|ready|not started|planned|remaining|sprint backlog"
    "|zu erledigen|offen|por hacer|pendientes?|[aà] fa[zi]e?re?|da fare|нужно сделать|сделать|待办|未着手|할 일",
}
_WAITING = re.compile(
    r"\b(?:backlog|later|someday|icebox|ideas?|future|maybe|nice to haves?|on hold|blocked|waiting|deferred|postponed"
    r"|wish ?list|parked|parking lot|paused|bloquead[oa]s?|en attente|später|отложено)\b"
)
_ASIDE = re.compile(r"\([^()]*\)|\s[-–—]\s.*|:.*")
_PRIORITY = re.compile(r"\b(critical|urgent|high|low)(?:est)? priority\b|^(critical|urgent|p[0-4])\b|\((p[0-4])\)")


def status(name: str) -> str | None:
    name = folded(name[:200])
    words = re.sub(r"[\W\d_]+", " ", re.sub("['’]", "", _ASIDE.sub("", name)))
    words = " ".join(_FILLER.sub("", words).split())
    for meaning, names in _WHOLE_NAMES.items():
        if re.fullmatch(names, words):
            return meaning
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

"""docs/import-formats.md, from the docstrings of the readers in formats/, and from words.toml."""

from importlib import import_module

from django.conf.locale import LANG_INFO

from afterchat.domain import vocabulary
from afterchat.formats import sheet_mapping, words

_OPENING = "What each format becomes in Afterchat. [Importing](importing.md) shows how to run an import."
_READERS = {
    "beads": "beads",
    "Backlog.md": "backlog_md",
    "Task Master": "task_master",
    "TODO lists and spec-kit": "task_list",
    "Ralph": "ralph",
    "Trello": "trello",
    "GitHub issues": "github",
    "Markdown notes": "markdown",
    "Decision records": "adr",
    "Memory banks": "memory_bank",
    "MCP memory server": "mcp_memory",
    "Encodings": "text",
    "Dates": "dates",
    "CSV and Excel": "sheet",
}
# words.toml has these fields' columns under several keys.
_KEYS = {
    "title": ("title", "summary", "task", "name"),
    "id": ("key", "id"),
    "status": ("status", "category"),
    "parent": ("parent", "epic"),
}


def text():
    parts = ["# Import formats", _OPENING]
    for heading, module in _READERS.items():
        parts += [f"## {heading}", import_module(f"afterchat.formats.{module}").__doc__.strip()]
    parts += ["### Column names", _languages(), _columns()]
    parts += ["### Statuses", _values("statuses", vocabulary.STATUSES, vocabulary.STATUS_SYNONYMS)]
    parts += ["### Priorities", _values("priorities", vocabulary.PRIORITIES, vocabulary.PRIORITY_SYNONYMS)]
    return "\n\n".join(parts)


def _english(kind, key):
    listed = words.data("words.toml")["en"][kind].get(key, "")
    return [name.strip() for name in listed.split(",") if name.strip()]


def _languages():
    codes = [code for code, known in words.data("words.toml").items() if code != "en" and "columns" in known]
    names = {code.partition("-")[0]: info["name"].split()[-1] for code, info in LANG_INFO.items() if "name" in info}
    return f"These are the English names. Many are also known in {', '.join(names[code] for code in codes)}."


def _columns():
    rows = ["| Field | Columns |", "|---|---|"]
    for field in sheet_mapping.FIELDS:
        names = [name for key in _KEYS.get(field, [field]) for name in _english("columns", key)]
        rows.append(f"| `{field}` | {', '.join(names)} |")
    return "\n".join(rows)


def _values(kind, values, synonyms):
    rows = ["| Value | Other words for it |", "|---|---|"]
    for value in values:
        names = [word.replace("_", " ").capitalize() for word in synonyms] + _english(kind, value)
        meaning_it = [name for name in names if words.table(kind).get(words.bare(name)) == value]
        rows.append(f"| `{value}` | {', '.join(dict.fromkeys(meaning_it))} |")
    return "\n".join(rows)

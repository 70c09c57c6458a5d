"""From a person's name in another tool to an assignee."""

import re
from functools import lru_cache

from afterchat.domain import names

_MOST_CHARS = 64
_BETWEEN = re.compile(r"[,;\n|、，；]| [&/+] | and | (?=@)")
_ADDRESS = re.compile(r"<[^<>]*>|\(\d+\)")
_NOBODY = {
    *("none", "nobody", "no-one", "unassigned", "not-assigned", "no-assignee", "null", "nan", "n-a", "tbd"),
    *("tbc", "all", "anyone", "everyone", "true", "false", "yes", "no"),
    *("sin-asignar", "nicht-zugewiesen", "non-attribue", "non-assigne", "nao-atribuido", "non-assegnato"),
    *("ne-naznachen", "ne-naznacheno", "nieprzypisane", "neprirazeno", "niet-toegewezen"),
    *("未割り当て", "未分配", "할당되지 않음"),
}


@lru_cache(maxsize=1000)
def assignee_in(given: str) -> str | None:
    """Spell the first person's name as an assignee: José Núñez gives jose-nunez, and ada@example.com gives ada."""
    people = (one.strip() for one in _BETWEEN.split(given[:1000]))
    first = next(filter(None, people), "")
    person = _ADDRESS.sub("", first).strip() or first.strip("<>")
    person = person.removeprefix("@").partition("@")[0]
    name = re.sub(r"[^a-z0-9._]+", "-", _in_ascii(person).lower().replace("'", ""))
    name = name.strip("._-")[:_MOST_CHARS].rstrip("._-")
    # Whoever wrote "me" may not be the one who imports.
    if name == names.ME or name in _NOBODY or person in _NOBODY:
        return None
    # A column named Assigned may hold dates.
    return name if re.search("[a-z]", name) else None


def _in_ascii(text: str) -> str:
    if text.isascii():
        return text
    from anyascii import anyascii

    # An emoji would be spelled out as a word.
    return anyascii("".join(char for char in text if char.isalnum() or char.isascii() or char.isspace()))

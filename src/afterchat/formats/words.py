"""What other tools call their columns and values, as words.toml lists them."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from afterchat.domain import vocabulary

_MOST_CHARS = 100
_NUMBERING = re.compile(r"^\d{1,2}\s*[-.):]\s*(?=\D)|\s*\(\d+\)$")
_NOT_LETTERS = re.compile(r"[\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f\ufe0f]")
# The words that Afterchat's own operations take.
_OWN = {
    "statuses": {word: word for word in vocabulary.STATUSES} | vocabulary.STATUS_SYNONYMS,
    "priorities": {word: word for word in vocabulary.PRIORITIES} | vocabulary.PRIORITY_SYNONYMS,
}


class Column(NamedTuple):
    field: str
    # The lower, the better its claim to the field.
    rank: int
    language: str


def bare(text: str) -> str:
    """Reduce a name to its letters and digits, without accents. The signs of `% Done` and `Task #` count."""
    return _bare(text[:_MOST_CHARS])


@lru_cache(maxsize=10_000)
def _bare(text: str) -> str:
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).replace("ı", "i")
    letters = _NOT_LETTERS.sub("", text)
    if letters and "%" in text:
        return f"%{letters}"
    if letters and text.rstrip().endswith("#"):
        return f"{letters}#"
    return letters or text.strip()


def listed(names: str) -> list[str]:
    return [bare(name) for name in names.split(",")]


def by_word(meanings: Mapping[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, names in meanings.items() for word in listed(names)}


@cache
def data(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


def languages() -> list[str]:
    return list(data("words.toml"))


@cache
def table(kind: str) -> dict[str, str]:
    """Give the meaning of each word of a kind, such as statuses, in all languages."""
    found = {bare(word): meaning for word, meaning in _OWN.get(kind, {}).items()}
    for language in data("words.toml").values():
        found = by_word(language.get(kind, {})) | found
    return found


@cache
def _columns() -> dict[str, Column]:
    found: dict[str, Column] = {}
    for code, language in data("words.toml").items():
        for name, field in by_word(language.get("columns", {})).items():
            found.setdefault(name, Column(field, len(found), code))
    return found


def column_named(name: str) -> Column | None:
    name = bare(name)
    return _columns().get(name) or _columns().get(name.removesuffix("utc"))


def status_named(text: str) -> str | None:
    """Give the status that a word means, or `blocked`."""
    return _meaning("statuses", text[:_MOST_CHARS])


def priority_named(text: str) -> str | None:
    return _meaning("priorities", text[:_MOST_CHARS])


def resolution_named(text: str) -> str | None:
    """Give `done`, `dropped`, or `none` for a task that has no resolution yet."""
    meaning = table("resolutions").get(bare(text)) or status_named(text)
    return meaning if meaning in ("done", "dropped", "none") else None


def is_nothing(text: str) -> bool:
    """Whether a cell only says that it is empty, as N/A does."""
    return table("others").get(bare(text)) == "nothing"


def is_no_status(word: str) -> bool:
    """Whether a column with this word in its name holds something other than a status."""
    word = bare(word)
    return "no_status" in (table("others").get(word), table("others").get(word.removesuffix("s")))


def is_thing(name: str) -> bool:
    """Whether a column with just this name holds no status. Room does not, and "Room cleaned" may."""
    whole = bare(name)
    noun = re.sub(r"(?:s|name|number|no|type|#)$", "", whole)
    return "thing" in (table("others").get(whole), table("others").get(noun))


def is_ticked(text: str) -> bool | None:
    """Read a box. Excel saves TRUE and FALSE in its own language."""
    meaning = table("boxes").get(bare(text))
    return None if meaning is None else meaning == "yes"


@lru_cache(maxsize=10_000)
def _meaning(kind: str, text: str) -> str | None:
    words = table(kind)
    word = bare(_NUMBERING.sub("", text))
    return words.get(word) or words.get(word.removesuffix("s"))

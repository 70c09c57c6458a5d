"""Months and halves of the day in other languages, from Babel's copy of the Unicode locale data."""

from collections import defaultdict
from functools import cache

from afterchat.formats import words

_ENGLISH = "january february march april may june july august september october november december"
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii"
# Croatian has the names of Czech and Polish months for other months, so those need a known language.
_MORE_LOCALES = ("hr", "sk", "ro", "el", "id", "bg", "ca")
# Java's older locale data, with which Jira Server writes dates.
_OLDER = {"mrz": 3} | {name: month for month, name in enumerate(_ROMAN.split(), 1)}
_IN_ENGLISH = {"sept": 9} | {form: month for month, name in enumerate(_ENGLISH.split(), 1) for form in (name, name[:3])}


def month_named(word: str, language: str = "") -> int | None:
    """Give a month's number, or None for a word that is no month, or is different months in different languages."""
    name = words.bare(word)
    if month := _IN_ENGLISH.get(name) or _OLDER.get(name):
        return month
    meanings = _months().get(name, {})
    if language in meanings:
        return meanings[language]
    months = set(meanings.values())
    return months.pop() if len(months) == 1 else None


def half_of_day(word: str) -> str | None:
    """Give `am` or `pm`."""
    name = words.bare(word)
    return name if name in ("am", "pm") else _halves().get(name)


@cache
def _months() -> dict[str, dict[str, int]]:
    from babel.dates import get_month_names

    whole: defaultdict[str, dict[str, int]] = defaultdict(dict)
    cut: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for language in (*words.languages(), *_MORE_LOCALES):
        starts = defaultdict(set)
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for month, name in get_month_names(width, context, language).items():
                    whole[words.bare(name)][language] = month
                    starts[words.bare(name[:3])].add(month)
        # Many programs cut every name to three letters.
        for start, months in starts.items():
            if len(months) == 1:
                cut[start][language] = months.pop()
    return {**cut, **whole}


@cache
def _halves() -> dict[str, str]:
    from babel.dates import get_period_names

    found: dict[str, str] = {}
    for language in words.languages():
        names = get_period_names("abbreviated", "format", language)
        found |= {words.bare(names[half]): half for half in ("am", "pm")}
    return found
